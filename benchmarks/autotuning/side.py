"""One process of the race. It imports and makes its inputs, and then takes each step when a line on stdin asks."""

import hashlib
import json
import statistics
import sys
import time

import torch
import triton
from cases import CASES, Call
from triton.runtime.autotuner import Autotuner

import tilebook

# Few enough launches that the GPU's queue never fills, and so never makes the host wait.
_CALLS, _ROUNDS = 50, 41
_HOOKED = "check_disk_cache", "cache_results"
_STOCK = {name: vars(Autotuner).get(name) for name in _HOOKED}


def first_result(call: Call, shares: bool) -> dict[str, object]:
    """The clock also covers Tilebook's imports, and the reading of its book."""
    timed, bench = [], Autotuner._bench
    Autotuner._bench = lambda *args, **kwargs: timed.append(1) or bench(*args, **kwargs)
    began = time.perf_counter()
    if shares:
        tilebook.share_autotune()
    out = call().cpu()
    seconds = time.perf_counter() - began
    bits = hashlib.sha256(out.contiguous().view(torch.uint8).numpy()).hexdigest()
    versions = f"{torch.cuda.get_device_name()}, Triton {triton.__version__}"
    return {"seconds": seconds, "timed": len(timed), "bits": bits, "on": versions}


def host_cost(call: Call) -> dict[str, float]:
    """Two processes differ by more than the sides do. So the sides take turns in one, which puts Triton back."""
    shared = {name: vars(Autotuner)[name] for name in _HOOKED}
    rounds: dict[str, list[float]] = {"stock": [], "tilebook": []}
    for _ in range(_ROUNDS):
        for side, members in ("stock", _STOCK), ("tilebook", shared):
            for name, member in members.items():
                setattr(Autotuner, name, member) if member else delattr(Autotuner, name)
            torch.cuda.synchronize()
            began = time.perf_counter()
            for _ in range(_CALLS):
                call()
            rounds[side].append((time.perf_counter() - began) / _CALLS * 1e6)
    return {side: statistics.median(times) for side, times in rounds.items()}


def main(case: str, side: str, tokens: str) -> None:
    torch.manual_seed(0)
    call = CASES[case](int(tokens), "cuda")
    steps = {"ready": dict, "first": lambda: first_result(call, side == "tilebook"), "host": lambda: host_cost(call)}
    for line in sys.stdin:
        print("answer", json.dumps(steps[line.strip()]()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
