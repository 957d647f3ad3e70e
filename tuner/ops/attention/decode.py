"""The record and the space of decode attention: m sequences, each with n query heads of k elements.

A key's `context` is the mean length that it is timed at. A captured launch meets every length, so the kernel shares out
its work on the device, and the space holds only configs that keep DRAM busy at long contexts.
"""

from tilebook.kernels import revisions
from tilebook.kernels.attention.decode_config import (
    MAX_QUERIES,
    MAX_SEQUENCES,
    TILE,
    DecodeBuild,
    DecodeConfig,
    Heads,
    decode_build,
)
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu
from tilebook.tuner.books import grids
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import VariantField, variant_of
from tilebook.tuner.ops.record import Op, Space, Work

DECODE = "decode_attention"
USUAL_CONTEXT = 1024
"""For a caller that does not know its contexts. Configs differ most at short ones."""

_MAX_CONTEXT, _MAX_KV_HEADS = 1 << 20, 4096
_MOST_PAIRED_SUMS = 2048  # with more, two CTAs' sums leave too little shared memory for tiles
_MOST_FAST_ROWS = 16
_MANY_HEADS, _SHORT_CONTEXT = 256, 512  # where a CTA pauses between sequences so often that a second one pays


def decode_variant(heads: Heads, context: int = USUAL_CONTEXT, window: int = 0) -> str:
    """A window only bounds the context, which is rounded up to a power of 2."""
    tokens = max(min(context, window or context, _MAX_CONTEXT), TILE)
    return variant_of(context=1 << (tokens - 1).bit_length(), kv_heads=heads.kv_heads, queries=heads.queries)


def heads_of(problem: Problem) -> Heads:
    values = problem.variant_values
    return Heads(problem.n, values["kv_heads"], problem.k, problem.dtype, values["queries"])


class DecodeSpace(Space[DecodeConfig]):
    config_type = DecodeConfig

    @property
    def revision(self) -> str:
        return revisions.DECODE_ATTENTION

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.is_hopper

    def fault(self, config: DecodeConfig, problem: Problem) -> str | None:
        return config.unsupported_reason()

    def baseline(self, problem: Problem) -> DecodeConfig:
        return DecodeConfig(resident=2, buffer_kb=32) if problem.dtype == "fp8" else DecodeConfig()

    def build(self, config: DecodeConfig, problem: Problem) -> DecodeBuild:
        return decode_build(heads_of(problem))

    def ranked(self, problem: Problem, count: int) -> list[DecodeConfig]:
        heads = heads_of(problem)
        if heads.rows * heads.size > _MOST_PAIRED_SUMS:
            return [DecodeConfig(buffer_kb=128), DecodeConfig(), DecodeConfig(buffer_kb=128, min_tiles=8)][:count]
        single = [DecodeConfig(), DecodeConfig(min_tiles=8)]
        paired = [DecodeConfig(resident=2), DecodeConfig(resident=2, buffer_kb=32)]
        if heads.dtype == "fp8":  # one CTA cannot dequantize as fast as its SM reads, which a long context shows
            return paired[::-1][:count]
        pauses = problem.m * heads.kv_heads >= _MANY_HEADS and problem.variant_values["context"] <= _SHORT_CONTEXT
        return (paired + single if pauses else single + paired)[:count]

    def expects_loss(self, problem: Problem) -> bool:
        """With many rows for each KV head, a step is bound by arithmetic, for which FlashAttention has wgmma."""
        heads = heads_of(problem)
        return heads.group * heads.queries > _MOST_FAST_ROWS


def _check(problem: Problem) -> None:
    if problem.m > MAX_SEQUENCES:
        raise InputError("m", f"counts the sequences, and must be at most {MAX_SEQUENCES:,}, not {problem.m:,}")
    if reason := heads_of(problem).unsupported_reason():
        raise InputError("shape", f"n counts the query heads and k their elements, and {reason}")


def _work(problem: Problem) -> Work:
    heads, tokens = heads_of(problem), problem.m * problem.variant_values["context"]
    flops = 4 * tokens * heads.queries * heads.q_heads * heads.size
    return Work(flops=flops, bytes=tokens * heads.kv_heads * heads.tile_bytes // TILE)


OP = Op(
    name=DECODE,
    dtypes=("bf16", "fp8"),
    grid=grids.SEQUENCES,
    spaces={"full": DecodeSpace()},
    check=_check,
    work=_work,
    workload="tilebook.tuner.ops.attention.decode_workload:DecodeWorkload",
    uses_k=True,
    variant={
        "kv_heads": VariantField(1, _MAX_KV_HEADS),
        "queries": VariantField(1, MAX_QUERIES, 1),
        "context": VariantField(1, _MAX_CONTEXT, USUAL_CONTEXT),
    },
    loaded_with=DECODE,
    alternative="vllm",
)
