"""Has a service tune a model for some batch sizes, and publishes the book for servers to pin.

TILEBOOK_URL=http://127.0.0.1:8000 python examples/pretune.py path/to/config.json --tp 8 --m 1 16 128
"""

import argparse
import json
import sys
from pathlib import Path

import tilebook

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("config", type=Path, help="the model's config.json")
parser.add_argument("--tp", type=int, default=1, help="GPUs that share each layer")
parser.add_argument("--m", type=int, nargs="+", help="batch sizes; by default those that the engines capture")
arguments = parser.parse_args()

with tilebook.Client() as client:
    submitted = client.submit(model=json.loads(arguments.config.read_text()), tp=arguments.tp, m=arguments.m)
    for job in client.follow(submitted.id):
        print(f"\r{job.status}: {job.timed + job.reused + job.failed} of {job.total}", end="", file=sys.stderr)
    print(file=sys.stderr)
    if job.status != "done":
        sys.exit(job.message or job.status)
    print(f"TILEBOOK_BOOK={client.publish().id}")
