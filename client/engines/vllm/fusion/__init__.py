"""Puts our own kernels between our GEMMs, so that each GEMM fetches its weights while the kernel in front runs.

Under torch.compile, `graph` rewrites the model's graph. Without it, `eager` wraps layers, which cache their quantised
outputs for the linears. In both modes, `activation` stands where vLLM itself fuses a gate for a row-wise linear.
"""

import torch

from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm.fusion import activation, eager, graph, survey
from tilebook.client.engines.vllm.platform import is_compiled


def attach(model: torch.nn.Module, linears: survey.Linears) -> Report:
    """Before the model first runs, and after the kernels are loaded, since it tries some layers on random input.

    A second call changes nothing.
    """
    report = eager.wrap(model, linears, is_compiled())
    if linears and is_compiled():
        report.left.update(survey.caches_left(model))
        graph.install()
    if any(form.format.rowwise for form in linears.values()):
        activation.install()
    return report
