"""Tells which layers of a loaded model are ours, and which kernels they can ask for."""

from typing import Any, NamedTuple

import torch
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.layers.linear import LinearBase

from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import fusion, moe
from tilebook.client.engines.vllm.layers import linear
from tilebook.client.engines.vllm.layers.norm import norm_fault
from tilebook.client.runtime.kernel_set import Scope
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.norm.forms import FORMS, Form
from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.ops.eligibility import Family


class Survey(NamedTuple):
    report: Report
    families: dict[str, list[Family]]
    scope: Scope
    linears: fusion.Linears
    routers: list[Any]
    """Each has yet to be attached."""


def survey(model: torch.nn.Module, gpu: Gpu, dtype: str) -> Survey:
    """`dtype` is that of its hidden states."""
    report, families, linears, routers = Report(), {}, {}, []
    builds: set[Build] = set()
    for name, module in model.named_modules():
        if isinstance(module, LinearBase):
            form = linear.form_of(module)
            report.add(name, "linear", form if isinstance(form, str) else None)
            if not isinstance(form, str):
                linears[module], families[name] = form, form.families()
        elif isinstance(module, RMSNorm):
            report.add(name, "norm", norm_fault(module))
            if name in report.taken:
                families[name] = [Family(Form(False, add).op, module.hidden_size, dtype=dtype) for add in (False, True)]
        elif hasattr(module, "w13_weight"):
            report.add(name, "experts", moe.experts_fault(module))
            if name in report.taken:
                families[name] = moe.families(module)
                builds.update(moe.builds(module))
        elif hasattr(module, "routed_experts") and not moe.experts_fault(module.routed_experts):
            router = moe.router_of(module)
            report.add(f"{name}.router", "routing", router if isinstance(router, str) else None)
            if not isinstance(router, str):
                routers.append(router)
    fused = fusion.needs(model, linears, gpu)
    between = set(fused.families)
    # Only the widest norms are on the residual stream. An add at another width would still run on what is loaded.
    adds = {family for family in between if family.op in FORMS and FORMS[family.op].add}
    between -= {family for family in adds if family.n < max(each.n for each in adds)}
    every = frozenset(between).union(*families.values())
    builds.update(fused.builds, *(router.builds() for router in routers))
    return Survey(report, families, Scope(every, frozenset(builds)), linears, routers)
