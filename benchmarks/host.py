"""Times what a call costs the host: a lookup against a dict, and an eager GEMM against DeepGEMM, in one run.

python benchmarks/host.py

The peer is DeepGEMM (sgl-deep-gemm 0.1.4 with apache-tvm-ffi 0.1.11). `--lookups` needs neither it nor a GPU.
"""

import argparse
import random
import sys
import time
from collections.abc import Callable, Mapping
from statistics import median

import torch

import tilebook
from tilebook.client.runtime import picker, runs, session
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.ops import space_of

Key = tuple[str, int, int, int, int, str, bool]

KEYS = 1000
ROUNDS = 31
M, N, K = 16, 2112, 7168
LAYERS = 8  # each with tensors of its own, as in a model
PASSES = 25  # through them in a round: so few launches never fill the GPU's queue, which would make the host wait


def race(rivals: Mapping[str, Callable[[], None]], calls: int, between: Callable[[], None]) -> dict[str, float]:
    """The median microseconds of a call. Rivals take turns, so that a slow spell of the machine hits them all."""
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(ROUNDS):
        for name, rival in rivals.items():
            between()
            start = time.perf_counter()
            rival()
            samples[name].append((time.perf_counter() - start) * 1e6 / calls)
    return {name: median(times) for name, times in samples.items()}


def mixed_keys() -> list[Key]:
    """Different ones, of GEMMs of each kind and timing, norms and the quantiser."""
    draw = random.Random(0)
    keys: dict[Key, None] = {}
    while len(keys) < KEYS:
        m, (n, k) = draw.randint(1, 4096), draw.choice([(2112, 7168), (7168, 2048), (4096, 7168), (24576, 1536)])
        chained = draw.random() < 0.5
        gemms = ("gemm", m, n, k, 1), ("gemm_masked", m // 16 + 1, n, k, 32), ("gemm_contiguous", 128 * m, n, k, 8)
        choices = [(*gemm, "fp8", chained) for gemm in gemms]
        choices += [(op, m, k, 0, 1, "bf16", True) for op in ("add_rmsnorm_quantize", "quantize")]
        keys[draw.choice(choices)] = None
    return list(keys)


def time_lookups(device: torch.device) -> None:
    keys, table, book = mixed_keys(), {}, Book()
    for at, (op, m, n, k, groups, dtype, chained) in enumerate(keys):
        choice = picker.pick(op, m, n, k, groups, dtype=dtype, device=device, chained=chained)
        table[op, m, n, k, groups, dtype, device, chained] = choice.config
        if at % 2:  # half are in the book, and the others are counted as misses; no lookup reads the time
            book.add(choice.problem, Entry(space_of(choice.problem).revision, choice.config.fields(), 0.0, None))
    session.hold(book)

    def read(
        op: str, m: int, n: int, k: int, groups: int, *, dtype: str, device: torch.device, chained: bool
    ) -> object:
        return table[op, m, n, k, groups, dtype, device, chained]

    def through_keys(look_up: Callable[..., object]) -> Callable[[], None]:
        def run() -> None:
            for op, m, n, k, groups, dtype, chained in keys:
                look_up(op, m, n, k, groups, dtype=dtype, device=device, chained=chained)

        return run

    start = time.perf_counter()
    through_keys(picker.pick)()
    first_us = (time.perf_counter() - start) * 1e6 / KEYS
    ours, plain = race({"ours": through_keys(picker.pick), "dict": through_keys(read)}, KEYS, lambda: None).values()
    print(
        f"lookup: {1000 * ours:.0f} ns, a dict {1000 * plain:.0f} ns, {ours / plain:.2f}x; a new key {first_us:.0f} us"
    )


def time_gemms() -> None:
    import deep_gemm

    from tilebook import deep_gemm as our_deep_gemm

    tilebook.use(ops=["gemm"], devices=["cuda"])
    deep_gemm.set_pdl(True)
    our_deep_gemm.set_pdl(True)
    inputs = [torch.randn(M, K, dtype=torch.bfloat16, device="cuda") for _ in range(LAYERS)]
    layers = [
        (tilebook.quantize(x), tilebook.quantize_weights(torch.randn(N, K, device="cuda")), x.new_empty(M, N))
        for x in inputs
    ]
    a, b, out = layers[0]
    deep_gemm.fp8_gemm_nt(a, b, out, compiled_dims="nk")
    if not (tilebook.fp8_gemm(*a, *b) - out).float().norm() < 0.01 * out.float().norm():
        sys.exit("the two GEMMs disagree")
    calls, device = layers * PASSES, out.device

    def ours() -> None:
        for (a, a_scales), (b, b_scales), out in calls:
            tilebook.fp8_gemm(a, a_scales, b, b_scales, out=out, constant_weights=True)

    def ours_allocating() -> None:
        for (a, a_scales), (b, b_scales), _ in calls:
            tilebook.fp8_gemm(a, a_scales, b, b_scales, constant_weights=True)

    def ours_by_its_name() -> None:
        for a, b, out in calls:
            our_deep_gemm.fp8_gemm_nt(a, b, out, compiled_dims="nk")

    def peer() -> None:
        for a, b, out in calls:
            deep_gemm.fp8_gemm_nt(a, b, out, compiled_dims="nk")

    def peer_allocating() -> None:
        for a, b, _ in calls:
            deep_gemm.fp8_gemm_nt(a, b, torch.empty(M, N, dtype=torch.bfloat16, device=device), compiled_dims="nk")

    def quantize() -> None:
        for x in inputs * PASSES:
            tilebook.quantize(x)

    rivals = ours, ours_allocating, ours_by_its_name, peer, peer_allocating, quantize
    us = race({rival.__name__: rival for rival in rivals}, len(calls), torch.cuda.synchronize)
    print(f"{torch.cuda.get_device_name()}, {M}x{N}x{K}")
    for label, name, peer_name in (
        ("fp8_gemm with out=", "ours", "peer"),
        ("fp8_gemm, allocating", "ours_allocating", "peer_allocating"),
        ("deep_gemm.fp8_gemm_nt", "ours_by_its_name", "peer"),
    ):
        print(f"{label}: {us[name]:.1f} us, DeepGEMM {us[peer_name]:.1f} us, {us[name] / us[peer_name]:.2f}x")
    print(f"quantize: {us['quantize']:.1f} us")


def time_runs() -> None:
    """Eight kernels, as between two attentions, called as a compiled graph calls them."""
    x, ops = torch.randn(M, K, dtype=torch.bfloat16, device="cuda"), torch.ops.tilebook
    weights = [each for _ in range(4) for each in tilebook.quantize_weights(torch.randn(K, K, device="cuda") / K**0.5)]
    options = None, int(Kind.DENSE), 0, True, True, None
    steps, last = [], 0
    for at in range(4):
        first = 1 + len(weights) + 3 * at
        steps += [
            ("step", [[last], "quantize"]),
            ("gemm", [[first], [first + 1], [1 + 2 * at], [2 + 2 * at], *options]),
        ]
        last = first + 2
    program = str(runs.Program(steps, [last]))

    def apart() -> torch.Tensor:
        y = x
        for at in range(4):
            y = ops.gemm.default(*ops.step.default(y, "quantize"), *weights[2 * at : 2 * at + 2], *options)
        return y

    def joined() -> torch.Tensor:
        return ops.run.default([x, *weights], program)[0]

    if not all(torch.equal(joined(), apart()) for _ in range(2)):
        sys.exit("the run disagrees with its ops")
    rivals = {each.__name__: lambda each=each: [each() for _ in range(PASSES)] for each in (apart, joined)}
    us = race(rivals, PASSES, torch.cuda.synchronize)
    print(f"eight kernels: {us['joined']:.0f} us as one run, {us['apart']:.0f} us as eight ops")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lookups", action="store_true", help="time only the lookups")
    lookups_only, has_gpu = parser.parse_args().lookups, torch.cuda.is_available()
    if not (lookups_only or has_gpu):
        sys.exit("timing the GEMMs needs a GPU: see --help")
    time_lookups(torch.device("cuda", 0) if has_gpu else torch.device("cpu"))
    if not lookups_only:
        time_runs()
        time_gemms()


if __name__ == "__main__":
    main()
