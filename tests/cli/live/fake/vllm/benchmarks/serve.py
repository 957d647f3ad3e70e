"""The client of `vllm bench serve`. Its requests are real, and its times are made up."""

import json
import os
import urllib.request
from types import SimpleNamespace as Stub

SampleRequest, TaskType = Stub, Stub(GENERATION="generation")


async def benchmark(api_url, model_name, input_requests, ignore_eos, extra_body, max_concurrency, **_):
    lengths, errors = [], []
    for request in input_requests:
        body = {"model": model_name, "prompt": request.prompt, "max_tokens": request.expected_output_len}
        body |= {"stream": True, "ignore_eos": ignore_eos, **extra_body}
        try:
            with urllib.request.urlopen(api_url, json.dumps(body).encode()) as reply:
                lengths.append(reply.read().count(b'"text"'))
        except OSError as error:
            errors.append(str(error))
    tpot, ttft = (0.004, 0.025) if "TILEBOOK_BOOK" in os.environ else (0.005, 0.02)
    times = {"ttfts": [ttft] * len(lengths), "latencies": [ttft + (count - 1) * tpot for count in lengths]}
    counts = {"completed": len(lengths), "output_lens": lengths, "output_throughput": max_concurrency / tpot}
    return {"errors": errors, **times, **counts}
