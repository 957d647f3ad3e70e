"""The softmax's build. Its config is a `RowConfig`."""

import functools
from pathlib import Path

from tilebook.kernels.gpus import Gpu
from tilebook.kernels.rows.config import SOURCE, RowConfig
from tilebook.kernels.runtime.cubins import source_hash
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import pointer_type, vector_length


@functools.cache
def revision() -> str:
    return source_hash([Path(__file__).with_name("kernel.py"), SOURCE])


@functools.cache
def softmax_build(config: RowConfig, pieces: int, dtype: str, aligned: bool, gpu: Gpu) -> TritonBuild:
    """Whether it is causal is decided at run time."""
    return TritonBuild(
        "tilebook.kernels.attention.softmax.kernel:tilebook_softmax",
        revision(),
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
