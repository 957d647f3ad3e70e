"""The kernels that a process holds for one GPU type, and the choice among them.

It follows from the books alone, never from the calls made so far, so ranks with one book choose alike.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from tilebook.kernels.config import Config
from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime import cuda_build
from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.bookfile import FrozenBook
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.books.shipped import shipped_for
from tilebook.tuner.ops import OPS, bucket_of, gemm_rowwise, space_of
from tilebook.tuner.ops.record import Op, Space

_ANY_SIZE = 128  # of the problem that stands for all, since a fallback's build does not depend on it
_MAX_WEIGHT_SHAPES = 1024
# Calls of the other ops take no timing, and count as chained.
_WITH_PLAIN_CALLS = frozenset([*(kind.op for kind in Kind), gemm_rowwise.GEMM])


class KernelSet:
    """An op outside `ops` may get any config, which is then compiled on first use. None stands for the usual ops."""

    def __init__(
        self, gpu: Gpu, books: Sequence[Book], ops: Collection[str] | None, *, interpreted: bool = False
    ) -> None:
        self.gpu, self._books, self._ops = gpu, books, frozenset(_usual_ops(books) if ops is None else ops)
        self.space = "triton" if interpreted or not cuda_build.has_nvrtc() else None
        """None stands for each op's default."""
        self._builds: dict[Build, None] = {}
        self._configs: dict[tuple[str, str], dict[Config, None]] = defaultdict(dict)
        self._held = functools.lru_cache(_MAX_WEIGHT_SHAPES)(self._find_held)
        spaces = {op: self._add_fallbacks(OPS[op]) for op in OPS if op in self._ops and OPS[op].spaces_on(gpu)}
        self.fallbacks = frozenset(self._builds)
        for at, book in enumerate(books):
            self._add_book(book, books[:at], spaces)

    @property
    def builds(self) -> list[Build]:
        return list(self._builds)

    def holds(self, op: str, build: Build) -> bool:
        return op not in self._ops or build in self._builds

    def drop(self, builds: Collection[Build]) -> None:
        for build in builds:
            del self._builds[build]
        self._held.cache_clear()

    def choose(self, problem: Problem) -> Config:
        """What the books say if that is held, and else the best held config by the cost model."""
        space: Space[Config] = space_of(problem)
        covered = problem.op in self._ops
        if not covered or any(book.kin(problem) for book in self._books):
            answer = resolve(problem, self._books)
            config = space.config_type.from_fields(answer.config)
            if not covered or (answer.source != "predicted" and self._can_run(space, config, problem)):
                return config
        return space.best_of(self._held(problem._replace(m=1)), problem)

    def miss(self, problem: Problem) -> Problem | None:
        """The problem's bucket of m, unless a book has measured that or the problem itself."""
        rounded = bucket_of(problem)
        revision = space_of(problem).revision
        measured = any(book.measured(each, revision) for book in self._books for each in (problem, rounded))
        return None if measured else rounded

    def _find_held(self, problem: Problem) -> list[Config]:
        """Books name hundreds of configs, and which of them can run does not depend on m."""
        space = space_of(problem)
        return [each for each in self._configs[problem.op, problem.dtype] if self._can_run(space, each, problem)]

    def _can_run(self, space: Space[Any], config: Config, problem: Problem) -> bool:
        if space.fault(config, problem):
            return False
        builds = space.build(config, problem), *space.companions(config, problem)
        return all(build in self._builds for build in builds)

    def _add_fallbacks(self, op: Op) -> str:
        """Returns the space that the op runs in."""
        k, gpu, variant = _ANY_SIZE * op.uses_k, self.gpu.name, op.any_variant
        for dtype in op.dtypes:
            problem = make_problem(1, _ANY_SIZE, k, op=op.name, dtype=dtype, gpu=gpu, space=self.space, variant=variant)
            space = space_of(problem)
            last_resort, *others = space.fallbacks(problem)
            self._add(problem, last_resort, space.every_build(last_resort, problem))
            for config in others:
                self._add(problem, config, [space.build(config, problem)])
        return problem.space

    def _add_book(self, book: Book, earlier: Sequence[Book], spaces: dict[str, str]) -> None:
        """Takes the configs that a call could get under any cap and timing, which a server changes as it runs."""
        seen = set()
        for problem, entry in book:
            key = problem.op, problem.n, problem.k, problem.dtype, problem.num_sms, id(entry.config)
            if key in seen or spaces.get(problem.op) != problem.space:
                continue
            if not (problem.chained or problem.op in _WITH_PLAIN_CALLS):
                continue
            space, here = space_of(problem), problem._replace(gpu=self.gpu.name)
            superseded = entry.revision != space.revision and book.measured(problem, space.revision)
            if superseded or any(each.measured(here, space.revision) for each in earlier):
                continue
            seen.add(key)
            if config := space.legal(entry.config, here):
                self._add(here, config, space.usual_builds(config, here))

    def _add(self, problem: Problem, config: Config, builds: Sequence[Build]) -> None:
        self._configs[problem.op, problem.dtype][config] = None
        self._builds.update(dict.fromkeys([*builds, *space_of(problem).companions(config, problem)]))


def _usual_ops(books: Sequence[Book]) -> list[str]:
    return [op.name for op in OPS.values() if not op.loaded_with or any(book.forms(op.loaded_with) for book in books)]


def books_for(own: FrozenBook | None, gpu: Gpu) -> list[Book]:
    """A site's own book, and behind it the shipped ones."""
    if own and own.gpu.arch != gpu.arch:
        raise InputError("book", f"{own.id} is for {own.gpu.name}, whose configs do not suit {gpu.name}")
    return list({frozen.id: frozen.book for frozen in (own, *shipped_for(gpu)) if frozen}.values())
