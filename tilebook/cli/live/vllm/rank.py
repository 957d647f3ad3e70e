"""Makes a model of one rank's sizes compile as a real rank does, but for the exchange.

The graph gets its all-reduces, so the plug-in and vLLM's own fusion pass decide as they would on that rank. Where the
pass puts FlashInfer's all-reduce with a norm, vLLM's kernel for that norm runs. Any other all-reduce runs nothing.
"""

import functools
import operator
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, fx
from torch._higher_order_ops.auto_functionalize import auto_functionalized

from tilebook.cli.live.vllm import stand_ins
from tilebook.client.engines.vllm import api

_FUSED = "flashinfer_trtllm_fused_allreduce_norm"
_get_tp_group = api.get_tp_group  # Dynamo must not trace the import
_HELPERS = {"fused_allreduce_rms_norm": 0.0, "fused_allreduce_gemma_rms_norm": 1.0}  # with what they add to a weight
_SWITCHES = "reduce_inputs", "mlp_output_is_partial"  # Qwen3.5 calls a helper only where it has set these
_PATTERNS = SimpleNamespace(kARResidualRMSNorm=1, kARResidualRMSNormFP8Quant=2)


def install(tp: int) -> None:
    _reduce_after(api.RowParallelLinear, "forward", lambda layer: layer.reduce_results)
    _reduce_after(api.VocabParallelEmbedding, "forward", lambda layer: getattr(layer, "reduce_results", True))
    _reduce_after(
        api.MoERunner, "_maybe_reduce_final_output", lambda runner: not runner.moe_config.skip_final_all_reduce
    )

    # This gives the most tokens that the pass fuses, and so where vLLM ends one compiled range and starts the next.
    max_size = api.PassConfig.flashinfer_max_size
    api.PassConfig.flashinfer_max_size = lambda self, _: max_size(self, tp)

    fused = torch.ops.tilebook_bench.fused_norm
    replacements = {
        "tensor_model_parallel_all_reduce": _all_reduce,
        "get_tensor_model_parallel_world_size": lambda: tp,
        "flashinfer_comm": SimpleNamespace(AllReduceFusionPattern=_PATTERNS),
        "get_fi_ar_workspace": lambda **_: True,
        "get_fi_ar_quant_workspace": lambda **_: True,
        _FUSED: fused.default,
    }
    vars(api.all_reduce_fusion).update(replacements)
    setattr(torch.ops.vllm, _FUSED, fused)  # by this name a later pass spares it the copies of its inputs

    configure = api.PostGradPassManager.configure

    def configure_without_exchange(manager: Any, config: Any) -> None:
        configure(manager, config)
        manager.add(_DropExchange())

    api.PostGradPassManager.configure = configure_without_exchange


def adopt(model: torch.nn.Module, tp: int) -> None:
    """For a model that vLLM does not compile, and whose own code calls the fused kernel through vLLM's helpers."""
    limit_mb = (
        0 if api.envs.VLLM_BATCH_INVARIANT else api.PassConfig.default_fi_allreduce_fusion_max_size_mb().get(tp, 0)
    )
    for name, module in list(sys.modules.items()):
        for helper, bias in _HELPERS.items():
            if name.startswith("vllm.models.") and callable(vars(module).get(helper)):
                setattr(module, helper, functools.partial(_helper, int(limit_mb * 2**20), bias))
    for layer in model.modules():
        for switch in vars(layer).keys() & _SWITCHES:
            setattr(layer, switch, True)


def _helper(max_bytes: int, bias: float, hidden_states: Tensor, residual: Tensor | None, norm: Any) -> Any:
    x = hidden_states
    if x.dim() != 2 or not x.is_contiguous() or x.nbytes > max_bytes:
        return (norm(x), x) if residual is None else norm(x, residual)
    out = torch.empty_like(x) if residual is None else None
    limit = max_bytes // (x.shape[1] * x.itemsize)
    weight, eps = norm.weight, norm.variance_epsilon
    _fused_norm(
        x, x if residual is None else residual, weight, eps, max_token_num=limit, norm_out=out, weight_bias=bias
    )
    return (out, x) if residual is None else (x, residual)


def _all_reduce(x: Tensor) -> Any:
    return torch.ops.vllm.all_reduce(x, group_name=_get_tp_group().unique_name)


def _reduce_after(owner: type, method: str, reduces: Callable[[Any], bool]) -> None:
    """At these places vLLM asks for the number of ranks, and finds one."""
    theirs = getattr(owner, method)

    def reducing(layer: Any, *arguments: Any, **options: Any) -> Any:
        out = theirs(layer, *arguments, **options)
        if not (torch.compiler.is_compiling() and reduces(layer)):
            return out
        return (_all_reduce(out[0]), *out[1:]) if isinstance(out, tuple) else _all_reduce(out)

    setattr(owner, method, reducing)


class _DropExchange(api.InductorPass):  # type: ignore[misc]
    """Runs after the fusions. An op is left in each place, since Inductor cannot fuse across a real all-reduce."""

    def __call__(self, graph: fx.Graph) -> None:
        for node in graph.find_nodes(op="call_function", target=torch.ops.vllm.all_reduce.default):
            with graph.inserting_before(node):
                op = torch.ops.tilebook_bench.no_exchange.default
                call = graph.call_function(auto_functionalized, (op,), {"x": node.args[0]})
                out = graph.call_function(operator.getitem, (call, 1))
            call.meta["val"], out.meta["val"] = (None, node.meta["val"]), node.meta["val"]
            node.replace_all_uses_with(out)
            graph.erase_node(node)


def _no_exchange(x: Tensor) -> None:
    pass


def _fused_norm(
    allreduce_in: Tensor,
    residual: Tensor,
    rms_gamma: Tensor,
    rms_eps: float,
    world_size: int = 1,
    launch_with_pdl: bool = False,
    fp32_acc: bool = True,
    max_token_num: int = 0,
    pattern_code: int = 0,
    norm_out: Tensor | None = None,
    quant_out: Tensor | None = None,
    scale_out: Tensor | None = None,
    scale_factor: Tensor | None = None,
    weight_bias: float = 0.0,
) -> None:
    """One launch, with the arguments and results of vLLM's op. With `norm_out`, there is no residual to add."""
    _tell(max_token_num)
    x, kernels = allreduce_in.view(-1, allreduce_in.shape[-1]), torch.ops._C
    weight = _biased(rms_gamma, weight_bias) if weight_bias else rms_gamma
    if quant_out is not None and norm_out is not None:
        kernels.rms_norm_static_fp8_quant(quant_out.view(x.shape), x, weight, scale_factor, rms_eps)
    elif quant_out is not None:
        out = quant_out.view(x.shape)
        kernels.fused_add_rms_norm_static_fp8_quant(out, x, residual.view(x.shape), weight, scale_factor, rms_eps)
    elif norm_out is not None:
        kernels.rms_norm(norm_out.view(x.shape), x, weight, rms_eps)
    else:
        kernels.fused_add_rms_norm(x, residual.view(x.shape), weight, rms_eps)


_BIASED: dict[int, Tensor] = {}


def _biased(weight: Tensor, bias: float) -> Tensor:
    """vLLM's kernels add no bias. Its run before each capture fills this, so no CUDA graph holds the add."""
    if weight.data_ptr() not in _BIASED:
        _BIASED[weight.data_ptr()] = weight + bias
    return _BIASED[weight.data_ptr()]


@functools.cache
def _tell(max_tokens: int) -> None:
    print(stand_ins.FUSED_LINE, max_tokens, flush=True)


def _define(kernel: Callable[..., None], *mutated: str) -> None:
    name = kernel.__name__.lstrip("_")
    _LIBRARY.define(name + torch.library.infer_schema(kernel, mutates_args=mutated))
    _LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"{_LIBRARY.ns}::{name}", lambda *_, **__: None, lib=_LIBRARY)


_LIBRARY = torch.library.Library("tilebook_bench", "DEF")
_define(_no_exchange, "x")
_define(_fused_norm, "allreduce_in", "residual", "norm_out", "quant_out", "scale_out")
