"""Takes bf16, mxfp4 and int4 experts once their weights are loaded, in the place of vLLM's own repacking.

vLLM's oracles take no outside back end for these, and its loaders go by the names of its classes. So its own method
still sizes, creates and loads the parameters, and calls the kernel that is put on it here.
"""

import functools
from typing import Any

import torch
from torch import Tensor

from tilebook.client.engines import plugin, rank
from tilebook.client.engines.vllm import api, experts, log
from tilebook.client.engines.vllm.platform import offloaded_reason
from tilebook.client.runtime import picker
from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.activation import Activation
from tilebook.kernels.experts.repack import repack, restored, unsupported_scales_reason
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.formats import BF16, MXFP4, WeightFormat, int4_groups
from tilebook.tuner.ops.eligibility import Experts

_TOKENS = 1, 8, 32, 128, 1024, 4096  # from one user's decode step to a full prefill


def install() -> None:
    if reason := api.missing("experts_loading"):
        plugin.lose(log, "bf16 and 4-bit experts", reason)
        return
    theirs = api.RoutedExperts._get_quant_method

    @functools.wraps(theirs)
    def get_quant_method(layer: Any, *arguments: Any, **options: Any) -> Any:
        method = theirs(layer, *arguments, **options)
        if stored := api.EXPERT_METHODS.get(api.class_of(method)):
            method.process_weights_after_loading = _Loader(method, stored)
        return method

    api.RoutedExperts._get_quant_method = get_quant_method


class _Loader:
    """One method's `process_weights_after_loading`. It runs again after each reload, and keeps its first choice."""

    def __init__(self, method: Any, stored: api.StoredExperts) -> None:
        self._method, self._stored, self._theirs = method, stored, method.process_weights_after_loading
        self._taken: bool | None = None

    def __call__(self, layer: Any) -> None:
        if self._taken is None:
            try:
                reason = self._unsupported_reason(layer)
            except AttributeError as error:  # which costs only this format
                reason = f"{type(self._method).__name__} has changed ({error})"
            experts.leave(layer.moe_config, reason)
            self._taken = reason is None
        if not self._taken:
            self._theirs(layer)
            return
        self._convert(layer)
        if self._method.moe_kernel is None:  # a reload ends with the first parameters in place, which this one holds
            self._make_kernel(layer)

    def _unsupported_reason(self, layer: Any) -> str | None:
        config = layer.moe_config
        if api.class_of(layer) not in api.EXPERT_LAYERS or layer.quant_method is not self._method:
            return f"the model runs its experts in a way of its own ({type(layer).__name__})"
        if reason := experts.unsupported_setting_reason(config):
            return reason
        if isinstance(format := _format_of(self._method, self._stored), str):
            return format
        if layer.params_dtype != config.in_dtype:
            return f"its parameters are {layer.params_dtype}"
        form = experts.form_of_config(config, format, self._quant_config(layer))
        if (reason := form.unsupported_reason()) or _ranks_must_agree(config.moe_parallel_config):
            return reason
        if (reason := offloaded_reason(*self._parameters(layer))) or format == BF16:
            return reason
        return self._unsupported_scales_reason(layer) or _slower_reason(form, config)

    def _unsupported_scales_reason(self, layer: Any) -> str | None:
        found = (unsupported_scales_reason(each) for each in self._parameters(layer)[1:4:2] if each is not None)
        return next((f"for our kernel, its experts' scales {reason}" for reason in found if reason), None)

    def _parameters(self, layer: Any) -> list[Any]:
        """In the order of `Weights`. GPTQ's method always makes biases, and drops those that no checkpoint fills."""
        values, scales = self._stored.values, self._stored.scales
        names = f"w13_{values}", scales and f"w13_{scales}", f"w2_{values}", scales and f"w2_{scales}"
        biases = layer._loaded_expert_biases if self._stored.is_gptq else ("w13_bias", "w2_bias")
        found = [getattr(layer, name) if name else None for name in names]
        return found + [getattr(layer, name, None) if name in biases else None for name in ("w13_bias", "w2_bias")]

    def _quant_config(self, layer: Any, activation: Activation | None = None) -> Any:
        _, gate_up_scales, _, down_scales, gate_up_bias, down_bias = self._parameters(layer)
        return api.MoEQuantConfig.make(
            w1_scale=gate_up_scales,
            w2_scale=down_scales,
            w1_bias=gate_up_bias,
            w2_bias=down_bias,
            gemm1_clamp_limit=activation.limit if activation else layer.swiglu_limit,
            gemm1_alpha=activation.alpha if activation else layer.swiglu_alpha,
            gemm1_beta=activation.offset if activation else layer.swiglu_beta,
        )

    def _convert(self, layer: Any) -> None:
        """In place, so there is no second copy, and captured graphs keep their addresses."""
        config, parameters = layer.moe_config, self._parameters(layer)
        activation = experts.activation_of(config, self._quant_config(layer))
        layer.w13_weight, layer.w2_weight = parameters[0], parameters[2]  # the names that the method's `apply` reads
        tensors: list[Any] = [each if each is None else each.data for each in parameters]
        if Weights(*tensors).is_repacked:
            return
        if reason := self._unsupported_scales_reason(layer):  # too late to leave it, or other ranks will not
            raise InputError(layer.layer_name, f"{reason} (TILEBOOK_SKIP=experts leaves them to vLLM)")
        self._dtype = tensors[0].dtype
        if self._stored.is_gptq:
            tensors[:4] = map(_transpose, tensors[:4])
        if self._stored.scales:
            tensors[0], tensors[2] = tensors[0].view(torch.uint8), tensors[2].view(torch.uint8)
        weights = Weights(*tensors)._replace(activation=activation)
        if _is_interleaved(config):
            for tensor in weights.gate_up, weights.gate_up_scales, weights.gate_up_bias:
                if tensor is not None:
                    _transpose(tensor.unflatten(1, (-1, 2)))
        if not self._stored.scales:  # of these alone, vLLM leaves the padding as it was allocated
            width = config.intermediate_size_per_partition_unpadded
            weights.gate_up.unflatten(1, (1 + activation.gated, -1))[:, :, width:] = 0
            weights.down[:, :, width:] = 0
        for parameter, tensor in zip(parameters, repack(weights).tensors, strict=True):
            if parameter is not None:
                parameter.data = tensor

    def _make_kernel(self, layer: Any) -> None:
        method, config, quant_config = self._method, layer.moe_config, self._quant_config(layer)
        if _is_interleaved(config):  # Triton's form of that gate on halves has no defaults
            quant_config = self._quant_config(layer, experts.activation_of(config, quant_config))
        method.moe_quant_config = quant_config
        method.moe_kernel = api.make_moe_kernel(
            quant_config, config, experts.TilebookExperts, layer._expert_routing_tables()
        )
        if self._stored.scales:
            method.moe_kernel.fused_experts.hand_back = functools.partial(self._hand_back, layer)

    def _hand_back(self, layer: Any) -> Any:
        """Undoes `_convert`, and lets vLLM process the weights."""
        parameters, ours = self._parameters(layer), self._method.moe_kernel.fused_experts
        weights = restored(ours.weights(layer.w13_weight.data, layer.w2_weight.data))
        tensors: list[Any] = [each if each is None else each.detach() for each in weights.tensors]
        if _is_interleaved(layer.moe_config):
            for tensor in tensors[0], tensors[1], tensors[4]:
                if tensor is not None:
                    _transpose(tensor.unflatten(1, (2, -1)))
        tensors[0], tensors[2] = tensors[0].view(self._dtype), tensors[2].view(self._dtype)
        if self._stored.is_gptq:
            tensors[:4] = map(_transpose, tensors[:4])
        for parameter, tensor in zip(parameters, tensors, strict=True):
            if parameter is not None:
                parameter.data = tensor
        if self._stored.values != "weight":
            del layer.w13_weight, layer.w2_weight
        self._taken, self._method.moe_kernel = False, None
        self._theirs(layer)
        return self._method.moe_kernel.fused_experts


def _is_interleaved(config: Any) -> bool:
    """As in gpt-oss, each row of the gate is followed by its up row."""
    return bool(config.activation == api.MoEActivation.SWIGLUOAI)


def _transpose(stack: Tensor) -> Tensor:
    """Swaps the two dimensions after the experts' in place, an expert at a time, and returns the new view."""
    swapped = stack.view(stack.transpose(1, 2).shape)
    for old, new in zip(stack, swapped, strict=True):
        new.copy_(old.transpose(0, 1).clone())
    return swapped


def _format_of(method: Any, stored: api.StoredExperts) -> WeightFormat | str:
    if stored.family != "int":
        return MXFP4 if stored.family == "mxfp4" else BF16
    if stored.is_gptq:
        given = method.quant_config
        bits, is_symmetric, is_reordered = given.quant_type.size_bits, given.is_sym, given.desc_act
    else:
        given = method.weight_quant
        bits, is_symmetric, is_reordered = given.num_bits, given.symmetric, given.actorder in ("group", "dynamic")
    if bits != 4 or not is_symmetric:
        return f"its experts are int{bits}{'' if is_symmetric else ' with zero points'}"
    if is_reordered:
        return "its groups are in the order of its activations (act-order)"
    return int4_groups(given.group_size) if (given.group_size or 0) > 0 else "its int4 scales are for whole channels"


def _ranks_must_agree(parallel: Any) -> bool:
    """Then no rank may go by its own book or weights. Each kernel has its layout of experts, and its type of tokens."""
    return bool(parallel.enable_eplb or parallel.use_all2all_kernels)


def _slower_reason(form: Experts, config: Any) -> str | None:
    """Only one of the two layouts of 4-bit weights can be held, so the book decides once for all sizes."""
    if "experts" in plugin.required():
        return None
    rank.fetch_book()
    for tokens in _TOKENS:
        if tokens <= config.max_num_tokens and picker.prefers_alternative(form.op_shapes()[0], tokens, rank.device()):
            return f"the book has vLLM's kernel faster at {tokens:,} tokens (TILEBOOK_REQUIRE=experts takes it anyway)"
    return None
