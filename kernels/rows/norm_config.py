"""The norms' config and build."""

import functools
from dataclasses import dataclass

from tilebook.kernels.gpus import Gpu
from tilebook.kernels.rows import config as rows
from tilebook.kernels.rows.norm_forms import Form
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.vectors import pointer_type, vector_length


@dataclass(frozen=True)
class NormConfig(rows.RowConfig):
    early: bool = False
    """Reads weight and bias along with the row. That hides their latency, but holds registers through the sums."""
    evict: bool = False
    """Marks the input as the first to leave the caches, since nothing reads it again."""

    def __str__(self) -> str:
        return f"{super().__str__()}{' early' * self.early}{' evict' * self.evict}"

    def fault_in(self, form: Form, n: int) -> str | None:
        """Why this config cannot run the op on rows of that width, or None."""
        if form.quantize and self.block < SCALE_BLOCK:
            return f"block must be at least the {SCALE_BLOCK} values that share a scale"
        if self.loop and self.early:
            return "a loop has no room to read its weights early"
        return self.fault(n)


@functools.cache
def norm_build(
    form: Form, config: NormConfig, pieces: int, dtype: str, weight_dtype: str, aligned: bool, gpu: Gpu
) -> TritonBuild:
    """Whether there is a weight, a bias or a place for the statistics is decided at run time."""
    x, weight = pointer_type(dtype, aligned), pointer_type(weight_dtype, aligned)
    out = pointer_type("fp8", aligned) if form.quantize else x
    steps = "i64", "i32", "i64"
    return TritonBuild(
        "tilebook.kernels.rows.norm_kernel:tilebook_norm",
        (x, x, weight, weight, out, x, *["*fp32"] * 3, *["i32"] * 6, *steps, *steps, "i64", "fp32", "fp32"),
        (
            ("CENTERED", form.centered),
            ("ADD", form.add),
            ("QUANTIZE", form.quantize),
            ("BLOCK", config.block),
            ("PIECES", pieces),
            ("ROWS", config.rows),
            ("LOOP", config.loop),
            ("EARLY", config.early),
            ("EVICT", config.evict),
            ("VECTOR", vector_length(dtype, aligned)),
            ("PDL", gpu.has_pdl),
        ),
        gpu.arch,
        config.warps,
    )
