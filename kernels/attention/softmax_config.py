"""The softmax's build. Its config is a `RowConfig`."""

import functools
from itertools import product

from tilebook.kernels.gpus import H100, Gpu
from tilebook.kernels.revisions import revision_of
from tilebook.kernels.rows.config import RowConfig
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import pointer_type, vector_length


@functools.cache
def softmax_build(config: RowConfig, pieces: int, dtype: str, aligned: bool, gpu: Gpu) -> TritonBuild:
    """Whether it is causal is decided at run time."""
    return TritonBuild(
        "tilebook.kernels.attention.softmax_kernel:tilebook_softmax",
        (*[pointer_type(dtype, aligned)] * 2, *["i32"] * 3, "i64", "i32", "i64", "fp32"),
        (
            ("BLOCK", config.block),
            ("PIECES", pieces),
            ("ROWS", config.rows),
            ("LOOP", config.loop),
            ("VECTOR", vector_length(dtype, aligned)),
            ("PDL", gpu.has_pdl),
        ),
        gpu.arch,
        config.warps,
    )


@functools.cache
def revision() -> str:
    cases = product((RowConfig(1024, 4, 2), RowConfig(512, 8, loop=True)), ("bf16", "fp16", "fp32"), (False, True))
    return revision_of(softmax_build(config, 3, dtype, aligned, H100) for config, dtype, aligned in cases)
