"""Attaches the parts to SGLang, and starts them once a model is loaded."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import torch

from tilebook.client.engines import plugin, rank
from tilebook.client.engines.record import Served
from tilebook.client.engines.report import Report
from tilebook.client.engines.sglang import api, log, parts, serving
from tilebook.client.engines.sglang.api import Original
from tilebook.client.runtime.kernel_set import Scope
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.keys import TIMINGS
from tilebook.tuner.ops import invariance
from tilebook.tuner.ops.eligibility import OpShape

_GEMM_PARTS = "linears", "experts"


def install() -> None:
    if reason := plugin.no_compiler_reason():
        plugin.step_aside(log, reason)
        return
    for part in _GEMM_PARTS:
        parts.install(part)
    api.wrap("load_model", _load_model)
    api.wrap("cap_sms", _cap_sms)


def _load_model(original: Original, runner: Any) -> Any:
    if reason := _unsupported_gpu_reason():
        plugin.step_aside(log, reason)
        return original(runner)
    if api.is_deterministic():
        os.environ[invariance.SWITCH] = "1"
    result = original(runner)
    op_shapes: dict[str, list[OpShape]] = {}
    reports = {part: _survey(runner.model, part, op_shapes) for part in _GEMM_PARTS}
    reports["fusion"], between = _fuse(runner.model, reports["linears"])
    parts.tell_losses(parts.layers)
    if not runner.is_draft_worker:  # a draft need not have a layer that we take
        parts.check_required(reports)
    working = [part for part in _GEMM_PARTS if not parts.off_reason(part)]
    open_ops = frozenset([Kind.DENSE.op] * ("linears" in working))  # any code of SGLang's may call it, on any shape
    scope = Scope(between.union(*op_shapes.values()), timings=frozenset(TIMINGS), open_ops=open_ops)
    name, report = runner.server_args.served_model_name or runner.server_args.model_path, Report.of(reports.values())
    rank.announce(log, rank.load(Served(name, "sglang", report, op_shapes, scope)), report)
    serving.update(working)
    return result


def _survey(model: torch.nn.Module, part: str, op_shapes: dict[str, list[OpShape]]) -> Report:
    """Adds what the layers that are taken can ask for to `op_shapes`."""
    modules, report, found = model.named_modules(), Report(), {}
    if part == "linears":
        kind, layers = "linear", {name: each for name, each in modules if isinstance(each, api.LinearBase)}
    else:
        kind, layers = "experts", {name: each for name, each in modules if hasattr(each, "w13_weight")}
    if not parts.off_reason(part):
        with parts.guarded(part):
            found = {name: parts.module(part).take(layer) for name, layer in layers.items()}
    for name in layers:
        if isinstance(result := parts.off_reason(part) or found[name], str):
            report.left[name] = result
        else:
            report.taken[name], op_shapes[name] = kind, result
    return report


def _fuse(model: torch.nn.Module, linears: Report) -> tuple[Report, frozenset[OpShape]]:
    if not parts.off_reason("fusion"):
        with parts.guarded("fusion"):
            fused: tuple[Report, frozenset[OpShape]] = parts.module("fusion").attach(model, linears.taken)
            return fused
    return Report(), frozenset()


def _unsupported_gpu_reason() -> str | None:
    # ROCm has a `cuda` device too, but no driver of NVIDIA's to ask about it.
    if torch.version.hip or not (torch.cuda.is_available() or os.environ.get("TRITON_INTERPRET") == "1"):
        return "the GPU is not NVIDIA's"
    gpu = gpu_of(rank.device())
    return None if gpu.is_hopper else f"{gpu.name} is not a Hopper GPU"  # elsewhere nothing shows that we are faster


@contextlib.contextmanager
def _cap_sms(original: Original, num_sms: int | None) -> Iterator[None]:
    with original(num_sms), rank.capped(num_sms) if serving and num_sms else contextlib.nullcontext():
        yield
