"""Starts the engines, together if they fit, and gives them turns on the GPU."""

import fcntl
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tilebook.cli import output
from tilebook.cli.live.engines import Engine
from tilebook.cli.live.model import RacedModel
from tilebook.cli.live.perplexity import Text, perplexity
from tilebook.cli.live.side import DoesNotFit, EngineError, Side
from tilebook.cli.live.vllm import stand_ins
from tilebook.cli.live.workload import Load, Traffic, Workload
from tilebook.kernels.runtime.devices import Device

STOCK, TILEBOOK, YARDSTICK = "stock", "tilebook", "yardstick"
BOTH = STOCK, TILEBOOK

_SWITCHES = ("TILEBOOK_URL", "TILEBOOK_BOOK")
_PLUGIN_ONLY = ("TILEBOOK_REQUIRE", "TILEBOOK_RECORD")
# Eager alone would give the same bits for a model that vLLM runs without torch.compile.
_OTHER_GEMMS = {"VLLM_USE_DEEP_GEMM": "0", "VLLM_BLOCKSCALE_FP8_GEMM_FLASHINFER": "0"}
_OTHER_SCALES = {"VLLM_USE_DEEP_GEMM_E8M0": "0"}  # for ue8m0 checkpoints, since CUTLASS refuses DeepSeek-V4's scales
_PLUGIN_LINE = re.compile(r"(?<=\] )Tilebook\b.*")
_FUSED_LINE = re.compile(rf"{stand_ins.FUSED_LINE} (\d+)")


@dataclass
class Measured:
    """What one engine gave. Times have an entry for each round."""

    about: dict[str, Any] = field(default_factory=dict)
    step_us: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    step_gpu_us: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    steps_taken: dict[int, int | None] = field(default_factory=dict)
    prefill_ms: list[float] = field(default_factory=list)
    prefill_gpu_ms: list[float] = field(default_factory=list)
    logprobs: list[list[dict[int, float]]] = field(default_factory=list)
    profile: dict[str, dict[str, tuple[float, float]]] = field(default_factory=dict)
    served: dict[Load, list[dict[str, float]]] = field(default_factory=lambda: defaultdict(list))
    text_logprobs: list[float] = field(default_factory=list)
    fused_tokens: int = 0
    """The most tokens for which vLLM fused an all-reduce with its norm."""
    said: list[str] = field(default_factory=list)
    """The plug-in's lines in its log."""


@dataclass(frozen=True)
class Outcome:
    sides: dict[str, Measured]
    side_by_side: bool
    troubles: list[str]


@dataclass(frozen=True)
class Race:
    engine: Engine
    device: Device
    model: RacedModel
    workload: Workload | Traffic
    text: Text | None
    arguments: dict[str, Any]
    switch: Mapping[str, str]
    """The variables that turn the plug-in on."""
    folder: Path
    logs: Path

    def run(self, *, together: bool, yardstick: bool) -> Outcome:
        """As many engines as fit run together. The yardstick is the first to wait, since it is not timed."""
        names = [STOCK, TILEBOOK, *[YARDSTICK] * yardstick]
        count = len(names) if together else 1
        while True:
            troubles: list[str] = []
            try:
                sides = self._heat(names[:count], troubles)
                break
            except DoesNotFit:
                if count == 1:
                    raise
                count -= 1
                output.tell(f"The engines do not fit on the GPU together, so {names[count]} runs afterwards")
        for name in names[count:]:
            sides |= self._heat([name], troubles)
        return Outcome(sides, count > 1, troubles)

    def _heat(self, names: list[str], troubles: list[str]) -> dict[str, Measured]:
        with ExitStack() as stack:
            with turn(self.device, alone=False):
                output.tell(f"Starting {', '.join(names)}. This takes minutes, and the logs are in {self.logs}")
                started = [stack.enter_context(closing(self._start(name))) for name in names]
                results = {side: self._checked(side) for side in _ready(started, troubles)}
            timed = [(side, measured) for side, measured in results.items() if side.name != YARDSTICK]
            with turn(self.device, alone=True):
                for number in range(1, self.workload.rounds + 1):
                    if isinstance(self.workload, Traffic):
                        _time_loads(self.workload, timed, number)
                    else:
                        _time_steps(self.workload, timed, number)
                    timed.reverse()  # so that neither always meets a GPU that the other has warmed
                if isinstance(self.workload, Workload) and "profile" not in self.engine.lacks:
                    # Last, because a profiler slows every later launch of its process.
                    for side, measured in timed:
                        _profile(self.workload, side, measured, troubles)
            for side, measured in results.items():
                measured.said = _found(_PLUGIN_LINE, side)
                measured.fused_tokens = max(map(int, _found(_FUSED_LINE, side)), default=0)
            return {side.name: measured for side, measured in results.items()}

    def _start(self, name: str) -> Side:
        withheld = _SWITCHES if name == TILEBOOK else _SWITCHES + _PLUGIN_ONLY
        inherited = {key: value for key, value in os.environ.items() if key not in withheld}
        # Python would else take a `kernels` in the current folder for Hugging Face's.
        environment = {**self.engine.defaults, **inherited, **self.engine.forced, "PYTHONSAFEPATH": "1"}
        arguments, log = self.arguments, self.logs / f"{name}.log"
        if self.model.seeded:
            environment["HF_HUB_OFFLINE"] = "1"
        if name == TILEBOOK:
            environment = {"TILEBOOK_REQUIRE": "1", **environment, **self.switch}
        elif name == YARDSTICK:
            ue8m0 = (self.model.config.get("quantization_config") or {}).get("scale_fmt") == "ue8m0"
            environment |= _OTHER_SCALES if ue8m0 else _OTHER_GEMMS
            arguments = arguments | {"enforce_eager": True}
        kind = self.engine.server if isinstance(self.workload, Traffic) else self.engine.stepper
        scratch = Path(tempfile.mkdtemp(dir=self.folder))
        return Side(name, environment, log, kind, self.model, arguments, self.workload, scratch, log)

    def _checked(self, side: Side) -> Measured:
        """What needs no quiet GPU."""
        measured = Measured(side.call("about"))
        if self.text:
            measured.text_logprobs = side.call("text_logprobs", self.text)
            output.tell(f"{side.name} has a perplexity of {perplexity(measured.text_logprobs):.3f}")
        if isinstance(self.workload, Workload):
            measured.logprobs = side.call("logprobs")
        return measured


def _time_loads(traffic: Traffic, timed: list[tuple[Side, Measured]], number: int) -> None:
    for load in traffic.loads:
        for side, measured in timed:
            measured.served[load].append(figures := side.call("run", load))
            text = "{tokens_per_s:,.1f} tokens/s; TTFT {ttft_ms:,.1f} ms; TPOT {tpot_ms:.3f} ms".format(**figures)
            output.tell(f"Round {number}, {load}, {side.name}: {text}")


def _time_steps(workload: Workload, timed: list[tuple[Side, Measured]], number: int) -> None:
    for side, measured in timed:
        for batch in workload.batches:
            step_us, measured.steps_taken[batch] = side.call("decode", batch)
            measured.step_us[batch].append(step_us)
        measured.prefill_ms.append(side.call("prefill_ms"))
        steps = ", ".join(f"{times[-1]:.0f}" for times in measured.step_us.values())
        output.tell(f"Round {number}, {side.name}: {steps} us a step; prefill {measured.prefill_ms[-1]:.1f} ms")


def _profile(workload: Workload, side: Side, measured: Measured, troubles: list[str]) -> None:
    """Many hosts forbid profiling, which must not cost the times that were taken."""
    try:
        measured.prefill_gpu_ms = [side.call("prefill_gpu_ms") for _ in range(workload.rounds)]
        for batch in workload.batches:
            measured.step_gpu_us[batch].append(side.call("decode_gpu_us", batch))
        if workload.profile:
            measured.profile = side.call("profile")
    except EngineError as error:
        troubles.append(f"Profiling stopped, because {error}")


def _ready(sides: list[Side], troubles: list[str]) -> list[Side]:
    """Waits for all at once, so that one's failure does not wait for another's start."""
    waiting, ready = list(sides), list(sides)
    while waiting:
        for side in [side for side in waiting if side.has_news()]:
            waiting.remove(side)
            try:
                side.receive()
            except EngineError as error:
                if side.name != YARDSTICK or (isinstance(error, DoesNotFit) and len(sides) > 1):
                    raise
                troubles.append(f"There is no yardstick, because {error}")
                ready.remove(side)
                side.close()
            else:
                started = f"{side.name} has started, in {side.call('about')['start_s']:.0f} s"
                output.tell("\n".join([started, *_found(_PLUGIN_LINE, side)]))
    return ready


def _found(line: re.Pattern[str], side: Side) -> list[str]:
    return list(dict.fromkeys(line.findall(side.log.read_text(errors="replace"))))


@contextmanager
def turn(device: Device, *, alone: bool) -> Iterator[None]:
    """Races that share a GPU may start their engines at the same time, but one that takes times has it to itself."""
    path, mode = Path(tempfile.gettempdir()) / f"tilebook-{device.uuid}.race", fcntl.LOCK_EX if alone else fcntl.LOCK_SH
    if not path.exists():
        path.touch()
    with path.open() as file:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            output.tell("Waiting for another race on this GPU")
            fcntl.flock(file, mode)
        yield
