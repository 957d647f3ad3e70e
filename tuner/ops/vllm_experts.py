"""vLLM's own expert layer on a copy of our weights, built as a server builds it. Only timers import this."""

import contextlib
from collections.abc import Iterator
from math import inf
from typing import Any

import torch
from torch import Tensor

from tilebook.kernels.experts.activation import GPT_OSS, Activation
from tilebook.kernels.experts.repack import restored
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.formats import BF16, FP8_BLOCK, MXFP4, WeightFormat
from tilebook.tuner.ops.vllm_kernels import module

_LAYERS = "model_executor.layers"
_NAMES = {"step": "swiglustep", "relu2": "relu2_no_mul"}


class VllmExperts:
    """This GPU holds the first of `total` experts. `backend` is a value of `--moe-backend`.

    With `fp8_inputs`, mxfp4 weights get fp8 activations, as in DeepSeek-V4. vLLM raises if it has no such kernel.
    """

    def __init__(
        self, layer: Weights, *, top_k: int, total: int, backend: str = "auto", fp8_inputs: bool = False
    ) -> None:
        configs, device, (groups, hidden, width) = module("config"), layer.down.device, layer.sizes
        self._config = configs.VllmConfig(
            device_config=configs.DeviceConfig(device.type),
            compilation_config=configs.CompilationConfig(mode=0, custom_ops=["all"]),
            kernel_config=configs.KernelConfig(moe_backend=backend),
        )
        if not (workspace := module("v1.worker.workspace")).is_workspace_manager_initialized():
            workspace.init_workspace_manager(device)
        options = _activation_options(layer.activation)
        if fp8_inputs:
            options["qat_activation_key"] = module(f"{_LAYERS}.quantization.utils.quant_utils").kMxfp8Dynamic
        with self._context(), module("utils.torch_utils").set_default_torch_dtype(torch.bfloat16):
            if layer.format == FP8_BLOCK and not torch.distributed.is_initialized():  # its check asks for the ranks
                _start_one_rank()
            with device:
                self._runner = module(f"{_LAYERS}.fused_moe").FusedMoEFactory(
                    num_experts=groups,
                    top_k=top_k,
                    hidden_size=hidden,
                    intermediate_size=width,
                    quant_config=_quant_config(layer.format, layer.activation),
                    has_bias=layer.down_bias is not None,
                    prefix="layers.0.experts",
                    **dict.fromkeys(("tp_size", "dp_size", "pcp_size"), 1),
                    **options,
                )
            self._layer = experts = self._runner.routed_experts
            _load(experts, restored(layer))
            if total > groups:  # real expert parallelism would need the other ranks' processes
                ids = torch.arange(total, dtype=torch.int32, device=device)
                experts._expert_map = ids.where(ids < groups, -1)
                experts.global_num_experts = experts.moe_config.num_experts = total
            experts.quant_method.process_weights_after_loading(experts)

    @property
    def name(self) -> str:
        return type(self._layer.quant_method.moe_kernel.fused_experts).__name__

    def __call__(self, x: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
        with self._context():
            out: Tensor = self._layer.forward_modular(self._padded(x), weights, ids)
        return out[:, : x.shape[1]]

    def route(self, x: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Ids, and weights by a softmax over the chosen experts."""
        with self._context():
            weights, ids = self._runner.router.select_experts(hidden_states=x, router_logits=logits)
        return ids, weights

    def from_logits(self, x: Tensor, logits: Tensor) -> Tensor:
        """Some back ends route for themselves, and run in no other way."""
        if not self._layer.quant_method.is_monolithic:
            return self(x, *self.route(x, logits))
        with self._context():
            out: Tensor = self._layer.forward_monolithic(self._padded(x), logits)
        return out[:, : x.shape[1]]

    def _padded(self, x: Tensor) -> Tensor:
        padding = self._layer.hidden_size - x.shape[1]
        return torch.nn.functional.pad(x, (0, padding)) if padding else x

    @contextlib.contextmanager
    def _context(self) -> Iterator[None]:
        with (
            torch.no_grad(),
            module("config").set_current_vllm_config(self._config),
            module("forward_context").set_forward_context(None, self._config),
        ):
            yield


def _start_one_rank() -> None:
    store = torch.distributed.HashStore()  # type: ignore[attr-defined]
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    module("distributed").init_distributed_environment(world_size=1, rank=0, local_rank=0, backend="gloo")
    module("distributed").initialize_model_parallel()


def _activation_options(activation: Activation) -> dict[str, Any]:
    if activation == GPT_OSS:
        return {"activation": "swigluoai"}
    options: dict[str, Any] = {"activation": _NAMES.get(activation.function, activation.function)}
    if (activation.alpha, activation.offset) != (1, 0):
        options = {"activation": "swigluoai_uninterleave", "swiglu_alpha": activation.alpha}
        options["swiglu_beta"] = activation.offset
    if not activation.gated:
        options["ckpt_names"] = "up_proj", "down_proj", None
    limits = {
        "swiglu_limit": activation.limit,
        "activation_situ_beta": activation.gate_cap,
        "activation_situ_linear_beta": activation.up_cap,
    }
    return options | {name: value for name, value in limits.items() if value != inf}


def _quant_config(format: WeightFormat, activation: Activation) -> Any:
    config_of = module(f"{_LAYERS}.quantization").get_quantization_config
    if format == BF16:
        return None
    if format == MXFP4:
        return config_of("gpt_oss_mxfp4" if activation == GPT_OSS else "mxfp4")()
    if format == FP8_BLOCK:
        return config_of("fp8")(is_checkpoint_fp8_serialized=True, weight_block_size=list(format.scale_block or ()))
    weights: dict[str, Any] = {"num_bits": format.bits, "symmetric": True}
    if format.rowwise:
        inputs = weights | {"type": "float", "strategy": "token", "dynamic": True}
        packing, weights = "float-quantized", weights | {"type": "float", "strategy": "channel"}
    else:
        inputs = None
        packing, weights = "pack-quantized", weights | {"type": "int", "group_size": format.k_multiple}
    group = {"targets": ["Linear"], "weights": weights, "input_activations": inputs}
    return config_of("compressed-tensors").from_config({"format": packing, "config_groups": {"0": group}, "ignore": []})


def _load(experts: Any, layer: Weights) -> None:
    """Into the parameters, which vLLM may have padded: in gate and up apart, or behind gpt-oss's interleaved rows."""
    parameters = dict(experts.named_parameters())
    tensors = {"w13_weight": layer.gate_up, "w13_weight_scale": layer.gate_up_scales, "w13_bias": layer.gate_up_bias}
    tensors |= {"w2_weight": layer.down, "w2_weight_scale": layer.down_scales, "w2_bias": layer.down_bias}
    for name, tensor in tensors.items():
        if tensor is None:
            continue
        target = next(parameters[each] for each in (name, f"{name}_packed", f"{name}_inv") if each in parameters)
        target = target.data.view(tensor.dtype).zero_()
        if name.startswith("w13") and layer.activation.gated:
            tensor = tensor.unflatten(1, (2, -1))
            interleaved = layer.activation == GPT_OSS
            target = target.unflatten(1, (-1, 2)).transpose(1, 2) if interleaved else target.unflatten(1, (2, -1))
        target[tuple(map(slice, tensor.shape))] = tensor
