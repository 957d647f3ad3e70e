"""Has a service tune a model for some batch sizes, and publishes the book for servers to pin.

TILEBOOK_URL=http://127.0.0.1:8000 python examples/pretune.py path/to/config.json --tp 8 --m 1 16 128
"""

import argparse
import sys

import tilebook

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("model", help="a config.json, a folder holding one, or a Hugging Face id")
parser.add_argument("--format", default="auto", help="block or rowwise, for a model that is quantized as it loads")
parser.add_argument("--tp", type=int, default=1, help="GPUs that share each layer")
parser.add_argument("--m", type=int, nargs="+", help="batch sizes; by default those that the engines capture")
arguments = parser.parse_args()

with tilebook.Client() as client:
    try:
        config = tilebook.load_config(arguments.model)  # with the hf_quant_config.json beside it
        submitted = client.submit(model=config, format=arguments.format, tp=arguments.tp, m=arguments.m)
    except tilebook.InputError as error:
        sys.exit(str(error))
    for note in submitted.notes:  # what the plan had to assume
        print(note, file=sys.stderr)
    for job in client.follow(submitted.id):
        print(f"\r{job.status}: {job.timed + job.reused + job.failed} of {job.total}", end="", file=sys.stderr)
    print(file=sys.stderr)
    if job.status != "done":
        sys.exit(job.message or job.status)
    print(f"TILEBOOK_BOOK={client.publish().id}")
