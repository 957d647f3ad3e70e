"""Launches a norm with one config."""

from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.norm_config import NormConfig, norm_build
from tilebook.kernels.rows.norm_operands import Operands
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import DTYPE_NAMES, VECTOR_BYTES, gpu_of
from tilebook.kernels.vectors import vector_length


def launch(config: NormConfig, operands: Operands, pdl: bool) -> None:
    form, x, residual, weight, bias, eps, out, summed, scales, mean, rstd = operands
    m, n, device, dtype = x.m, x.n, out.device, DTYPE_NAMES[x.tensor.dtype]
    gpu = gpu_of(device)
    if form.quantize and not gpu.has_fp8:
        raise InputError("x", f"is on {gpu.name}, which has no fp8")
    if fault := config.fault_in(form, n):
        raise InputError("config", f"{config}: {fault}")
    residual = x if residual is None else residual
    affine = [tensor for tensor in (weight, bias) if tensor is not None]
    aligned = x.aligned and residual.aligned and not any(tensor.data_ptr() % VECTOR_BYTES for tensor in affine)
    weight_dtype, vector = DTYPE_NAMES[affine[0].dtype] if affine else dtype, vector_length(dtype, aligned)
    # The kernel never touches an absent tensor, so any other can stand in for it.
    tensors = x.tensor, residual.tensor, weight, bias, out, summed, scales, mean, rstd
    triton_launch.run(
        norm_build(form, config, config.pieces(n), dtype, weight_dtype, aligned, gpu),
        (ceil_div(m, config.rows), 1, 1),
        device,
        pdl,
        *(x.tensor if tensor is None else tensor for tensor in tensors),
        *(m, n // vector),
        *(0 if tensor is None else n // vector for tensor in (weight, bias)),
        *(0 if tensor is None else m for tensor in (mean, rstd)),
        *x.steps(vector),
        *residual.steps(vector),
        0 if scales is None else scales.stride(-1),
        1 / n,
        eps,
    )
