"""Finds the best config of each problem: a few candidates are compiled, checked, and raced until one is left."""

import functools
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, Self

from tilebook.kernels.config import Config
from tilebook.kernels.errors import CompileError, InputError, TilebookError
from tilebook.kernels.runtime.cubins import Build
from tilebook.kernels.runtime.devices import Device
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import Failure, Result
from tilebook.tuner.measure.child import CannotStart, Child, Crashed, Method
from tilebook.tuner.measure.compiler import Compiler
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.search.candidates import candidates, incumbent
from tilebook.tuner.search.contest import MIN_ROUNDS, Contest
from tilebook.tuner.search.heats import USUAL_RACES, race_all, run_heats

_DEADLINE_SECONDS = 30.0
_ALTERNATIVE_DEADLINES = 6  # an engine's kernels are imported, and some are compiled, on their first call
_BYTES_PER_SECOND, _FLOPS_PER_SECOND = 1e9, 1e12  # the deadline grows with the problem, at rates that any GPU beats


class Interrupted(TilebookError):
    """`Tuner.interrupt` was called."""


class Tuner:
    """Tunes on one device. Its processes take seconds to start, so keep it for as long as there is work."""

    def __init__(
        self,
        device: Device,
        timer: Child | None = None,
        compiler: Compiler | None = None,
        deadline_seconds: float = _DEADLINE_SECONDS,
    ) -> None:
        self.device = device
        self._timer = timer or Child("tilebook.tuner.measure.timer:GpuTimer", device.index)
        self._compiler = compiler or Compiler()
        self._deadline_seconds = deadline_seconds
        self._interrupted = threading.Event()
        self._driver = ""
        self._broken_alternatives: set[Problem] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._timer.close()
        self._compiler.close()

    def interrupt(self) -> None:
        """Makes the running `tune` raise `Interrupted`. Any thread may call this."""
        self._interrupted.set()
        self._timer.kill()

    def compile_ahead(self, problems: Iterable[Problem], book: Book) -> None:
        """Lets idle cores compile for problems that `tune` will probably be given, in that order."""
        self._timer.start()
        for build in _builds(problems, book):
            self._compiler.compile_ahead(build)

    def tune(self, problems: Sequence[Problem], book: Book) -> Iterator[Result | Failure]:
        """Times every problem, yields each outcome as it is known, and adds the results to the book."""
        if self._interrupted.is_set():
            self._timer.close()
            self._interrupted.clear()
        try:
            if problems:
                self._timer.start()
            for build in _builds(problems, book):
                self._compiler.submit(build)
            sent: list[Config] = []
            for problem, following in zip_longest(problems, problems[1:]):
                outcome, sent = self._tune_one(problem, book, sent), []
                if isinstance(outcome, Result):
                    book.add(problem, Entry.of(outcome))
                    sent = self._check_ahead(following, book) if following else []
                yield outcome
        finally:
            self._compiler.forget()

    def _check_ahead(self, problem: Problem, book: Book) -> list[Config]:
        """Keeps the timer busy while the caller stores a result, if that holds nothing up. Returns what it was sent."""
        configs = candidates(problem, book)
        cubins = [self._compiler.submit(build) for config in configs for build in _builds_of(config, problem)]
        compiled = all(cubin.done() and not cubin.exception() for cubin in cubins)
        if not (compiled and self._timer.is_ready and problem.gpu == self.device.gpu.name):
            return []
        self._timer.send("check", [(problem, config) for config in configs])
        return configs

    def _tune_one(self, problem: Problem, book: Book, sent: list[Config]) -> Result | Failure:
        if problem.gpu != self.device.gpu.name:
            return Failure(problem, f"it is for {problem.gpu}, and this GPU is {self.device.gpu.name}")
        space, contest = space_of(problem), Contest(problem)
        try:
            self._check(contest, sent or self._compiled(contest, candidates(problem, book)), bool(sent))
        except InputError as error:
            return Failure(problem, error.reason)
        baseline, holder = space.baseline(problem), incumbent(problem, book)
        self._time(contest, baseline, holder)
        if not contest.samples:
            trials = contest.trials()
            return Failure(problem, f"no candidate worked; the first: {trials[0].reason}", trials)
        winner = contest.winner(holder)
        if OPS[problem.op].alternative and not space.same_bits:  # which another kernel would not keep
            self._race_alternative(contest, winner)
        self._driver = self._driver or self._ask(problem, "driver")
        return Result(
            problem=problem,
            revision=space.revision,
            config=contest.fields(winner),
            time_us=contest.time_us(winner),
            spread_us=contest.spread_us(winner),
            baseline_us=contest.time_us(baseline) if baseline in contest.samples else None,
            trials=contest.trials(),
            compiler=self._compiler.submit(space.build(winner, problem)).result().compiler,
            driver=self._driver,
        )

    def _compiled(self, contest: Contest, configs: list[Config]) -> list[Config]:
        problem, compiled = contest.problem, []
        for config in configs:
            try:
                for build in _builds_of(config, problem):
                    self._compiler.submit(build).result()
                compiled.append(config)
            except CompileError as error:
                contest.drop(config, "compile_failed", str(error))
        return compiled

    def _check(self, contest: Contest, configs: list[Config], are_sent: bool) -> None:
        """The timer is sent all at once, but answers for each in turn, so its silence names the one to blame."""
        problem, unchecked, seconds = contest.problem, deque(configs), self._deadline(contest.problem)
        while unchecked:
            try:
                with self._interruptible():
                    if not are_sent:
                        self._timer.send("check", [(problem, config) for config in unchecked])
                    are_sent = False
                    while unchecked:
                        contest.admit(unchecked[0], self._timer.receive(seconds))
                        unchecked.popleft()
            except CompileError as error:
                contest.drop(unchecked.popleft(), "compile_failed", str(error))
            except Crashed as error:
                contest.drop_crashed(unchecked.popleft(), error)

    def _time(self, contest: Contest, baseline: Config, holder: Config | None) -> None:
        """The timer runs all races by itself. If that fails, they are run again from here, to see which is to blame."""
        if not (rivals := list(contest.samples)):
            return
        try:
            contest.record(rivals, self._ask(contest.problem, race_all, contest, baseline, holder, races=USUAL_RACES))
        except (Crashed, InputError):
            for config in rivals:
                self._race(contest, [config], 1)
            run_heats(functools.partial(self._race, contest), contest, baseline, holder)

    def _race(self, contest: Contest, rivals: list[Config], rounds: int) -> None:
        try:
            times = self._ask(contest.problem, "time", contest.problem, rivals, rounds)
        except (Crashed, InputError) as error:
            if len(rivals) == 1:
                contest.drop_crashed(rivals[0], error)
            else:  # one that passed its check failed later, and only a race of its own shows which
                for config in rivals:
                    self._race(contest, [config], rounds)
            return
        contest.record(rivals, times)

    def _race_alternative(self, contest: Contest, winner: Config) -> None:
        """One that fails is not tried again at another m, since each failure costs a new timer."""
        problem = contest.problem
        if (shape := problem._replace(m=0)) in self._broken_alternatives:
            return
        seconds = _ALTERNATIVE_DEADLINES * self._deadline(problem)
        try:
            with self._interruptible():
                times = self._timer.call("time_alternative", problem, winner, MIN_ROUNDS, seconds=seconds)
        except (Crashed, CompileError, InputError) as error:
            self._broken_alternatives.add(shape)
            contest.drop_alternative(error)
            return
        if times:
            contest.samples[winner] += times[0]
            contest.time_alternative(times[1])

    def _ask(self, problem: Problem, method: Method, *arguments: object, races: int = 1) -> Any:
        with self._interruptible():
            return self._timer.call(method, *arguments, seconds=self._deadline(problem, races))

    def _deadline(self, problem: Problem, races: int = 1) -> float:
        work = OPS[problem.op].work(problem)
        return self._deadline_seconds + races * (work.bytes / _BYTES_PER_SECOND + work.flops / _FLOPS_PER_SECOND)

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """An interruption kills the timer, for which no candidate is to blame."""
        if not self._interrupted.is_set():
            try:
                yield
                return
            except (Crashed, CannotStart):
                if not self._interrupted.is_set():
                    raise
        raise Interrupted("tuning was interrupted")


def _builds(problems: Iterable[Problem], book: Book) -> Iterator[Build]:
    for problem in problems:
        for config in candidates(problem, book):
            yield from _builds_of(config, problem)


def _builds_of(config: Config, problem: Problem) -> list[Build]:
    space = space_of(problem)
    return [space.build(config, problem), *space.companions(config, problem)]
