"""Launches a step with one config."""

from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.kernels.rows import quantize_launch
from tilebook.kernels.rows.builds import step_build
from tilebook.kernels.rows.config import NormConfig, unsupported_config_reason
from tilebook.kernels.rows.operands import Operands
from tilebook.kernels.rows.steps import BLOCK, STATIC
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import DTYPE_NAMES, VECTOR_BYTES, gpu_of
from tilebook.kernels.vectors import vector_length


def launch(config: Any, operands: Operands, pdl: bool) -> None:
    """The config is of the step's kernel."""
    step, x, n, values, scales = operands.step, operands.x, operands.n, operands.values, operands.scales
    device, dtype = x.tensor.device, DTYPE_NAMES[x.tensor.dtype]
    gpu, vector = gpu_of(device), vector_length(dtype)
    if step.quantize and not gpu.has_fp8:
        raise InputError("x", f"is on {gpu.name}, which has no fp8")
    if reason := unsupported_config_reason(config, step, n):
        raise InputError("config", f"{config}: {reason}")
    if step.kernel == "norm":
        _launch_norm(config, operands, pdl)
    elif step.kernel == "gate":
        gate, blocks = operands.other or x, x.m * ceil_div(n, SCALE_BLOCK)
        grid = ceil_div(blocks, config.blocks), 1, 1
        tensors = x.tensor, gate.tensor, operands.weight, operands.out, values, scales
        vectors = (size // vector for size in (n, x.n - n, x.stride, gate.stride))
        numbers = blocks, *vectors, _scales_k_stride(operands), operands.eps
        triton_launch.run(step_build(step, config, n, dtype, gpu), grid, device, pdl, *tensors, *numbers)
    elif step.kernel == "rowwise":
        static = step.quantize == STATIC
        grid = x.m, ceil_div(n, config.block) if static else 1, 1
        arguments = x.tensor, values, scales, n, int(static), *x.steps(vector)
        triton_launch.run(step_build(step, config, n, dtype, gpu), grid, device, pdl, *arguments)
    else:
        assert values is not None and scales is not None
        quantize_launch.launch(config, x.tensor, values, scales, pdl)


def _launch_norm(config: NormConfig, operands: Operands, pdl: bool) -> None:
    step, x, values, scales, out, summed, residual, weight, bias, eps, mean, rstd = operands
    m, n, device, dtype, residual = x.m, x.n, x.tensor.device, DTYPE_NAMES[x.tensor.dtype], residual or x
    affine = [tensor for tensor in (weight, bias) if tensor is not None]
    aligned = x.aligned and residual.aligned and not any(tensor.data_ptr() % VECTOR_BYTES for tensor in affine)
    weight_dtype, vector = DTYPE_NAMES[affine[0].dtype] if affine else dtype, vector_length(dtype, aligned)
    result, extra = values if step.quantize else out, out if step.keep else mean
    # The kernel never touches an absent tensor, so any other can stand in for it.
    tensors = x.tensor, residual.tensor, weight, bias, result, summed, scales, extra, rstd
    triton_launch.run(
        step_build(step, config, n, dtype, gpu_of(device), weight_dtype, aligned),
        (ceil_div(m, config.rows), 1, 1),
        device,
        pdl,
        *(x.tensor if tensor is None else tensor for tensor in tensors),
        m,
        n // vector,
        *(0 if tensor is None else n // vector for tensor in (weight, bias)),
        *(0 if tensor is None else m for tensor in (mean, rstd)),
        *x.steps(vector),
        *residual.steps(vector),
        _scales_k_stride(operands),
        1 / n,
        eps,
    )


def _scales_k_stride(operands: Operands) -> int:
    return operands.scales.stride(-1) if operands.scales is not None and operands.step.quantize == BLOCK else 0
