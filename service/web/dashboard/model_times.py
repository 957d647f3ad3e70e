"""What each layer of a model takes at one batch, and all of them together."""

from collections.abc import Mapping

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import gpu_named
from tilebook.service.schemas import Key
from tilebook.service.web.dashboard.curves import QUANTIZER_OF
from tilebook.service.web.dashboard.model_subjects import Layer, Subject
from tilebook.service.web.dashboard.schemas import ModelQuery, ModelTimes, Source, Target, TimedLayer
from tilebook.tuner.books import grids
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import prefers_alternative
from tilebook.tuner.ops import OPS, op_named, revision_for
from tilebook.tuner.ops.experts import EXPERT_OPS
from tilebook.tuner.ops.formats import GATED_GEMM
from tilebook.tuner.plans.rows import rows_of_op

Books = Mapping[Source, Book]
"""In the order in which they are trusted."""


def measured(problem: Problem, books: Books) -> tuple[Source, Entry] | None:
    if revision := revision_for(problem):
        for source, book in books.items():
            if entry := book.measured(problem, revision):
                return source, entry
    return None


def times_of(subject: Subject, books: Books, query: ModelQuery) -> ModelTimes:
    target = _target(subject, query)
    batch = next((each for each in subject.batches if each >= query.batch), subject.batches[-1])
    layers = [_timed(subject, layer, books, target, batch) for layer in subject.layers]
    counted = any(layer.calls for layer in layers)
    _count_once(layers, batch)
    ours = [layer for layer in layers if not layer.instead]
    steps = [(layer, layer.calls or 0 if counted else 1, layer.time_us) for layer in ours if layer.time_us]
    total = sum(calls * time_us for _, calls, time_us in steps)
    for layer, calls, time_us in steps:
        layer.share = calls * time_us / total if calls else None
    return ModelTimes(
        name=subject.name,
        job_id=subject.job_id,
        is_open=subject.is_open,
        share=subject.share,
        notes=list(subject.notes),
        skipped=list(subject.skipped),
        target=target,
        targets=subject.targets,
        batch=batch,
        batches=list(subject.batches),
        counted=counted,
        time_us=total or None,
        # Where the untuned choice has failed, no gain is claimed.
        baseline_us=sum(calls * (layer.baseline_us or time_us) for layer, calls, time_us in steps) or None,
        layers=layers,
    )


def _target(subject: Subject, query: ModelQuery) -> Target | None:
    gpu = query.gpu and gpu_named(query.gpu).name
    for target in subject.targets:
        if gpu in (None, "", target.gpu) and query.num_sms in (None, target.num_sms):
            return target
    if subject.targets:
        raise InputError("gpu", f"{subject.name} is not planned for that GPU and number of SMs")
    return None


def _timed(subject: Subject, layer: Layer, books: Books, target: Target | None, batch: int) -> TimedLayer:
    timed = TimedLayer.model_validate(layer)
    own = [each for each in subject.problems_of(layer) if target and _runs_on(each, target)]
    timed.problems, timed.tuned = len(own), sum(measured(each, books) is not None for each in own)
    if not own:
        return timed
    family = min(own, key=lambda each: not each.chained)
    if (m := _rows(layer, own, batch)) is None:
        timed.instead = op_named(family.op).alternative or "vllm"
        return timed
    problem = family._replace(m=m)
    timed.key = Key(**problem._asdict())
    if problem.op in OPS and prefers_alternative(problem, list(books.values())):
        timed.instead = OPS[problem.op].alternative
    if found := measured(problem, books):
        timed.source, (_, _, timed.time_us, timed.baseline_us) = found
    return timed


def _rows(layer: Layer, own: list[Problem], batch: int) -> int | None:
    """Only a plan knows how tokens are routed. A job of shapes has values of m for its batches.

    None where the batch is past the end of the op's grid.
    """
    if "rows" in layer:
        return layer["rows"][str(batch)] or None
    if not layer.get("name") and any(each.m == batch for each in own):
        return batch
    return min(rows_of_op(own[0].op, own[0].groups, [batch]), default=None)


def _runs_on(problem: Problem, target: Target) -> bool:
    capped = problem.op in OPS and OPS[problem.op].obeys_cap
    return problem.gpu == target.gpu and (not capped or problem.num_sms == target.num_sms)


def _count_once(layers: list[TimedLayer], batch: int) -> None:
    """A chained GEMM's time has its quantizer in it, and the gated one stands for two kernels.

    Experts run as our layer or as one kind of grouped GEMM. In a decode step, MLA absorbs `kv_b_proj` into attention.
    """
    decodes = batch <= max(grids.DECODE_TOKENS)
    keys = [layer.key for layer in layers if layer.key]
    covered = {(QUANTIZER_OF[key.op], key.k) for key in keys if key.op in QUANTIZER_OF and key.timing == "chained"}
    if any(key.op in EXPERT_OPS for key in keys):
        covered |= {(key.op, key.n) for key in keys if key.op in (Kind.MASKED.op, Kind.CONTIGUOUS.op)}
    elif {Kind.MASKED.op, Kind.CONTIGUOUS.op} <= {key.op for key in keys}:
        unused = Kind.CONTIGUOUS if decodes else Kind.MASKED
        covered |= {(key.op, key.n) for key in keys if key.op == unused.op}
    gated = [each for each in layers if each.op == GATED_GEMM and each.calls and each.time_us and not each.instead]
    covered |= {("silu_mul_quantize", each.n // 2) for each in gated}
    for layer in layers:
        is_unfused = layer.op == Kind.DENSE.op and any(layer.name == each.name for each in gated)
        is_absorbed = decodes and layer.op and (layer.name or "").endswith("kv_b_proj")
        if layer.calls and (is_unfused or is_absorbed or (layer.op, layer.n) in covered):
            layer.calls = 0
