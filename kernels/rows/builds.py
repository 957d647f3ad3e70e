"""The build that runs a step with a config."""

import functools
from collections.abc import Hashable

from tilebook.kernels.gpus import Gpu
from tilebook.kernels.rows.config import NormConfig, StepConfig
from tilebook.kernels.rows.quantize_config import QuantizeConfig, quantize_build
from tilebook.kernels.rows.steps import NORMS, Step
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import pointer_type, vector_length

_STRIDES = "i64", "i32", "i64"  # as `Rows.steps` gives them


@functools.lru_cache(4096)
def step_build(
    step: Step, config: StepConfig, n: int, dtype: str, gpu: Gpu, weight_dtype: str = "", aligned: bool = True
) -> TritonBuild:
    """Only a norm's depends on the last two. Whether it has a weight, a bias or statistics is decided at run time."""
    x, fp8 = pointer_type(dtype, aligned), pointer_type("fp8", aligned)
    types: tuple[str, ...]
    constants: dict[str, Hashable]
    if isinstance(config, NormConfig):
        weight, extra = pointer_type(weight_dtype or dtype, aligned), x if step.keep else "*fp32"
        pointers = x, x, weight, weight, fp8 if step.quantize else x, x, "*fp32", extra, "*fp32"
        kernel, types = "norm_kernel:tilebook_norm", (*pointers, *["i32"] * 6, *_STRIDES * 2, "i64", "fp32", "fp32")
        ahead = config.early and step.name not in NORMS  # a public call makes no promise about its weights
        constants = {"STEP": step, "CONFIG": config, "PIECES": config.pieces(n), "AHEAD": ahead}
        constants["VECTOR"] = vector_length(dtype, aligned)
    elif not isinstance(config, QuantizeConfig):
        kernel, types = "rowwise_kernel:tilebook_quantize_rowwise", (x, fp8, "*fp32", "i32:16", "i32", *_STRIDES)
        constants = {"BLOCK": config.block, "GATED": step.packed}
    elif step.kernel == "gate":
        kernel, types = "gate_kernel:tilebook_gate", (*[x] * 4, fp8, "*fp32", *["i32"] * 3, *["i64"] * 3, "fp32")
        constants = {"STEP": step._replace(packed=False), "BLOCKS": config.blocks}
    else:
        return quantize_build(config, dtype, gpu, step.packed)
    constants["PDL"] = gpu.has_pdl
    return TritonBuild(f"{__package__}.{kernel}", types, tuple(constants.items()), gpu.arch, config.warps)
