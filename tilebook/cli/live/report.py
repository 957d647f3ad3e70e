"""The figures of a race, as the JSON of `--json`. A ratio is always stock's time over Tilebook's."""

import math
import statistics
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from tilebook.cli.live import model
from tilebook.cli.live.perplexity import perplexity
from tilebook.cli.live.race import BOTH, STOCK, TILEBOOK, YARDSTICK, Measured, Outcome, Race
from tilebook.cli.live.workload import Load, Traffic, Workload

_STEP_SLACK = 2  # the scheduler runs a step or two ahead of the outputs
_SERVED = "tokens_per_s", "ttft_ms", "tpot_ms"

_Sequences = Sequence[Sequence[dict[int, float]]]


def summarize(name: str, race: Race, outcome: Outcome) -> dict[str, Any]:
    sides, workload = outcome.sides, race.workload
    stock, ours = sides[STOCK], sides[TILEBOOK]
    report = {
        "model": name,
        "engine": race.engine.name,
        "weights": "seeded" if race.model.seeded else "real",
        "layers": model.depth(race.model.config),
        "tp": race.model.tp,
        "fused_all_reduce_tokens": {side: sides[side].fused_tokens for side in BOTH} if race.model.tp > 1 else None,
        "gpu": race.device.gpu.name,
        **{name: value for name, value in stock.about.items() if name != "start_s"},
        "side_by_side": outcome.side_by_side,
        "engine_arguments": race.arguments,
        "start_s": {side: measured.about["start_s"] for side, measured in sides.items()},
        "perplexity": race.text and _perplexities(race.text.name, sides),
        "plugin": ours.said,
        "warnings": outcome.troubles + _warnings(stock, ours, race),
    }
    if isinstance(workload, Traffic):
        return report | {"loads": [_served(load, sides) for load in workload.loads]}
    return report | _stepped(workload, sides)


def _perplexities(text: str, sides: dict[str, Measured]) -> dict[str, Any]:
    figures = {side: perplexity(measured.text_logprobs) for side, measured in sides.items()}
    finite = {side: value if math.isfinite(value) else None for side, value in figures.items()}
    return {"text": text, "tokens": len(sides[STOCK].text_logprobs), **finite}


def _served(load: Load, sides: dict[str, Measured]) -> dict[str, Any]:
    row: dict[str, Any] = load._asdict()
    for side in BOTH:
        rounds = sides[side].served[load]
        row[side] = {name: statistics.median(each[name] for each in rounds) for name in _SERVED} | {"rounds": rounds}
    row["ratio"] = {
        name: row[over][name] / row[under][name] if row[under][name] else None
        for name, (over, under) in zip(_SERVED, (BOTH[::-1], BOTH, BOTH), strict=True)
    }
    return row


def _stepped(workload: Workload, sides: dict[str, Measured]) -> dict[str, Any]:
    stock, ours = sides[STOCK], sides[TILEBOOK]
    prompts, prompt_tokens = workload.prefill
    prefilled = prompts * prompt_tokens * 1e3
    others = {side: agreement(stock.logprobs, sides[side].logprobs) for side in sides if side != STOCK}
    return {
        "context": workload.context,
        "steps": workload.steps,
        "decode": [
            {"batch": batch}
            | _compared(stock.step_us[batch], ours.step_us[batch], "us", batch * 1e6)
            | {"gpu": _compared(stock.step_gpu_us[batch], ours.step_gpu_us[batch], "us", batch * 1e6)}
            for batch in workload.batches
        ],
        "prefill": {
            "prompts": prompts,
            "tokens": prompt_tokens,
            "wall": _compared(stock.prefill_ms, ours.prefill_ms, "ms", prefilled),
            "gpu": _compared(stock.prefill_gpu_ms, ours.prefill_gpu_ms, "ms", prefilled),
        },
        "agreement": others[TILEBOOK],
        "yardstick": others.get(YARDSTICK),
        "batch_invariant": {side: is_invariant(sides[side].logprobs, workload.batches) for side in BOTH},
        "profile": {side: _kernels(sides[side]) for side in BOTH} if workload.profile else None,
    }


def _compared(stock: list[float], ours: list[float], unit: str, work: float) -> dict[str, Any]:
    """Medians over the rounds. One that is missing, or is not above 0, gives no rate and no ratio."""
    figures: dict[str, Any] = {}
    for side, rounds in zip(BOTH, (stock, ours), strict=True):
        time = statistics.median(rounds) if rounds and statistics.median(rounds) > 0 else None
        figures[side] = {unit: time, "tokens_per_s": time and work / time, "rounds": rounds}
    theirs, own = (figures[side][unit] for side in BOTH)
    return figures | {"ratio": theirs and own and theirs / own}


def agreement(stock: _Sequences, other: _Sequences) -> dict[str, Any]:
    """Compares each sequence up to the first step at which the two choose differently, after which inputs differ."""
    differences: list[float] = []
    steps = same = 0
    for sequences in zip(stock, other, strict=True):
        for expected, got in zip(*sequences, strict=True):
            # A token that is not among the other's likeliest has at most the least of their log-probabilities.
            differences += [abs(value - got.get(token, min(value, *got.values()))) for token, value in expected.items()]
            differences += [math.nan] * sum(not math.isfinite(value) for value in got.values())
            steps += 1
            if next(iter(expected)) != next(iter(got)):
                break
            same += 1
    finite = all(map(math.isfinite, differences))
    return {
        "steps": steps,
        "same_token": same / steps,
        "mean_difference": statistics.fmean(differences) if finite else None,
        "max_difference": max(differences) if finite else None,
    }


def is_invariant(sequences: _Sequences, batches: Sequence[int]) -> bool | None:
    """Whether a prompt has the same log-probabilities in every batch that holds it. One batch cannot tell."""
    runs = [sequences[end - batch : end] for batch, end in zip(batches, accumulate(batches), strict=True)]
    return all(run == max(runs, key=len)[: len(run)] for run in runs) if len(runs) > 1 else None


def _warnings(stock: Measured, ours: Measured, race: Race) -> list[str]:
    warnings, steps = [], race.workload.steps if isinstance(race.workload, Workload) else 0
    if not ours.said:
        warnings.append(
            "The plug-in logged nothing, so both sides may have run stock kernels. "
            f"Tilebook must be installed beside {race.engine.title}, allowed by {race.engine.name.upper()}_PLUGINS, "
            "and logged at INFO."
        )
    for batch, taken in stock.steps_taken.items():
        counts = [count for count in (taken, ours.steps_taken[batch]) if count is not None]
        if wrong := [count for count in counts if abs(count - steps) > _STEP_SLACK]:
            warnings.append(
                f"The times of batch {batch} are not those of one step: {steps} more tokens took {wrong[0]} more "
                "steps. If its sequences do not fit the cache together, raise --engine kv_cache_memory_bytes=N."
            )
    return warnings


def _kernels(measured: Measured) -> dict[str, list[dict[str, Any]]]:
    return {
        case: [
            {"kernel": kernel, "calls": calls, "us": us}
            for kernel, (calls, us) in sorted(kernels.items(), key=lambda item: -item[1][1])
        ]
        for case, kernels in measured.profile.items()
    }
