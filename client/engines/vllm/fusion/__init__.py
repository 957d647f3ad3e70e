"""Puts our own kernels between our GEMMs, so that each GEMM fetches its weights while the kernel in front runs.

Under torch.compile, `graph` rewrites the model's graph. Without it, `eager` wraps layers, which hand their quantised
outputs over to the linears. In both modes, `activation` stands where vLLM itself fuses a gate for a row-wise linear.
The plug-in calls the three functions here, and its linears call `handover.take`. The other modules import vLLM, and
are loaded only once its hooks have been checked.
"""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import torch

from tilebook.client.engines import plugin
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.ops.eligibility import Family, Linear, RowwiseLinear

Linears = Mapping[torch.nn.Module, Linear | RowwiseLinear]
"""Those of a model that run on our GEMMs."""

_LAYERS = "vllm.model_executor.layers"
_HOOKS = {
    "vllm.compilation.backends:split_graph": "graph splitting_ops",
    "vllm.config:get_current_vllm_config_or_none": None,
    "vllm.utils.torch_utils:LayerNameType": None,
    "vllm.utils.torch_utils:_resolve_layer_name": "layer_name",
    "vllm.utils.torch_utils:direct_register_custom_op": None,
    f"{_LAYERS}.activation:GeluAndMul.forward_native": "self x",
    f"{_LAYERS}.activation:SiluAndMul.forward_native": "x",
    f"{_LAYERS}.attention.attention:Attention": None,
    f"{_LAYERS}.attention.attention:get_attention_context": "layer_name",
    f"{_LAYERS}.attention.attention:unified_kv_cache_update": "key value layer_name",
    f"{_LAYERS}.fusion.fused_act_quant:_FUSED_ACT_QUANT": None,
    f"{_LAYERS}.fusion.fused_act_quant:_FUSED_ACT_QUANT_SUPPORT": None,
    f"{_LAYERS}.fusion.quant_activation:QuantizedActivation": "data scale orig_dtype orig_shape quant_key",
    f"{_LAYERS}.layernorm:GemmaRMSNorm": None,
    f"{_LAYERS}.layernorm:RMSNormGated": None,
    f"{_LAYERS}.rotary_embedding.base:RotaryEmbedding": None,
}

_installed = False


class Needs(NamedTuple):
    """All that the fusions can launch in one model, besides its linears' own quantisers and GEMMs."""

    families: frozenset[Family] = frozenset()
    """Of the tuned calls."""
    builds: frozenset[Build] = frozenset()
    """Of the kernels that have no config."""


def install(log: logging.Logger) -> None:
    """Once in each process. The hooks are checked later, since only a process with a model should import them."""
    global _installed
    if "fusion" in plugin.skipped():
        log.info("Tilebook fuses nothing between its GEMMs: TILEBOOK_SKIP says so")
        return
    from vllm import envs

    # These variables are in the key of vLLM's compile cache, which must not give a graph that another pass has made.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    digest = hashlib.sha256(sources).hexdigest()
    envs.environment_variables["VLLM_TILEBOOK_FUSION"] = lambda: digest
    _installed = True


def needs(model: torch.nn.Module, linears: Linears, gpu: Gpu) -> Needs:
    """For a loaded model. It launches nothing."""
    if not (_installed and linears) or plugin.moved_hook(_HOOKS):
        return Needs()
    from tilebook.client.engines.vllm.fusion import survey

    try:
        return Needs(frozenset(survey.families(model, linears)), frozenset(survey.builds(model, linears, gpu)))
    except AttributeError:  # `attach` meets it too, and says so
        return Needs()


def attach(log: logging.Logger, model: torch.nn.Module, linears: Linears) -> None:
    """Before the model first runs, and after the kernels are loaded, since it tries some layers on random input.

    A second call changes nothing.
    """
    if not (_installed and linears):
        return
    if fault := plugin.moved_hook(_HOOKS):
        log.warning("Tilebook fuses nothing between its GEMMs: %s", fault)
        return
    from tilebook.client.engines.vllm.fusion import activation, eager, graph, survey
    from tilebook.client.engines.vllm.layers.platform import is_compiled

    try:
        caches_left = survey.caches_left(model)
        report = eager.wrap(model, is_compiled())
    except AttributeError as error:
        log.warning("Tilebook stops fusing between its GEMMs, since a layer of vLLM's has changed: %s", error)
        return
    graph.install(log)
    if any(isinstance(form, RowwiseLinear) for form in linears.values()):
        activation.install()
    report.left.update(caches_left)
    if report.taken or report.left:
        log.info("Tilebook fuses outside torch.compile: %s", report)
