"""The kernels that a process holds for one GPU type, and the choice among them.

It follows from the books and the model alone, never from the calls made so far, so ranks with one book choose alike.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tilebook.kernels.config import Config
from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.portable.config import zero_padding_build
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime import cuda_build
from tilebook.kernels.runtime.cubins import Build
from tilebook.kernels.sizes import round_up
from tilebook.tuner.books.book import Book, Series
from tilebook.tuner.books.bookfile import FrozenBook
from tilebook.tuner.books.grids import DECODE_TOKENS
from tilebook.tuner.books.keys import MAX_K, MAX_N, make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import predict_all, prefers_alternative, recall, resolve
from tilebook.tuner.books.shipped import shipped_for
from tilebook.tuner.ops import OPS, bucket_of, invariance, space_of
from tilebook.tuner.ops.eligibility import OpShape
from tilebook.tuner.ops.formats import BF16_GEMM, ROWWISE_GEMM
from tilebook.tuner.ops.record import Op, Space

_ANY_K = 128  # of the problem that stands for all, since a fallback's build does not depend on it
_MAX_WEIGHT_SHAPES = 1024
_ROW_STEP = 64  # past the decode batches, the tuned counts of tokens and the heights of tiles are multiples of it
_GUESSED_ROWS = frozenset(1 << shift for shift in range(19))  # any m between them gets the best of their configs
# Calls of the other ops take no timing, and count as chained.
_WITH_PLAIN_CALLS = frozenset([*(kind.op for kind in Kind), ROWWISE_GEMM, BF16_GEMM])


class Scope(NamedTuple):
    """What the models of an engine's process can ask for."""

    op_shapes: frozenset[OpShape] = frozenset()
    caps: frozenset[int] = frozenset()
    """Each count of SMs that its GEMMs may be left."""
    timings: frozenset[str] = frozenset({"chained"})
    open_ops: frozenset[str] = frozenset()
    """Those that it may also call on other shapes and under other caps."""

    def joined(self, other: "Scope") -> "Scope":
        return Scope._make(map(frozenset.union, self, other))


class KernelSet:
    """Holds whole ops, or only the weight shapes of a scope. A call of any other op or dtype compiles on first use.

    None stands for the usual ops.
    """

    def __init__(
        self, gpu: Gpu, books: Sequence[Book], ops: Collection[str] | Scope | None, *, interpreted: bool = False
    ) -> None:
        self.gpu, self._books = gpu, books
        ops = _usual_ops(books) if ops is None else ops
        self.in_triton = interpreted or not cuda_build.has_nvrtc()
        self.invariant = invariance.is_on()
        self._builds: dict[Build, None] = {}
        self._configs: dict[tuple[str, str], dict[Config, None]] = defaultdict(dict)
        self._held = functools.lru_cache(_MAX_WEIGHT_SHAPES)(self._find_held)
        tuned = {m for book in books for _, series in book.shapes() for m in series}
        self._uneven_steps = {round_up(m, _ROW_STEP) for m in tuned if m % _ROW_STEP}
        if isinstance(ops, Scope):
            self.fallbacks = self._add_scope(ops)
        else:
            spaces = {op: self._add_fallbacks(OPS[op]) for op in OPS if op in ops and self.runs(op)}
            if Kind.CONTIGUOUS.op in spaces:
                self._builds[zero_padding_build(gpu)] = None  # for `tilebook.deep_gemm`
            self.fallbacks = frozenset(self._builds)
            for at, book in enumerate(books):
                self._add_book(book, books[:at], spaces)

    @property
    def builds(self) -> list[Build]:
        return list(self._builds)

    def runs(self, op: str) -> bool:
        """Whether the op has a kernel for this GPU and this process's compilers."""
        spaces = OPS[op].spaces_on(self.gpu)
        return "triton" in spaces if self.in_triton else bool(spaces)

    def space_for(self, op: str) -> str | None:
        """The space that its calls ask for. None stands for the op's default."""
        if self.invariant and OPS[op].can_be_invariant:
            return invariance.INVARIANT_TRITON if self.in_triton else invariance.INVARIANT
        return "triton" if self.in_triton and "triton" in OPS[op].spaces else None

    def holds(self, problem: Problem, build: Build) -> bool:
        return (problem.op, problem.dtype) not in self._configs or build in self._builds

    def drop(self, builds: Collection[Build]) -> None:
        for build in builds:
            del self._builds[build]
        self._held.cache_clear()

    def shared_m(self, m: int) -> int:
        """The m whose choices this one takes. Most steps with a prompt have a new one, and choosing takes time."""
        rounded = round_up(m, _ROW_STEP)
        return m if m <= DECODE_TOKENS[-1] or rounded in self._uneven_steps else rounded

    def choose(self, problem: Problem) -> Config:
        """What the books say if that is held, and else the best held config by the cost model."""
        space: Space[Config] = space_of(problem)
        covered = (problem.op, problem.dtype) in self._configs
        if not covered or self._neighbours(problem):
            answer = resolve(problem, self._books)
            config = space.config_type.from_fields(answer.config)
            if not covered or (answer.source != "predicted" and self._can_run(space, config, problem)):
                return config
        return space.best_of(self._held(problem._replace(m=1)), problem)

    def prefers_alternative(self, problem: Problem) -> bool:
        """Never where bits must not depend on the batch."""
        return not self.invariant and prefers_alternative(problem, self._books)

    def miss(self, problem: Problem) -> Problem | None:
        """The problem's bucket of m, unless a book has measured that or the problem itself."""
        rounded = bucket_of(problem)
        revision = space_of(problem).revision
        measured = any(book.measured(each, revision) for book in self._books for each in (problem, rounded))
        return None if measured else rounded

    def _neighbours(self, problem: Problem) -> list[Series]:
        """All that the books could answer it from."""
        keys = (problem._replace(space=name) for name in (problem.space, space_of(problem).within) if name)
        return [series for key in keys for book in self._books for _, series in book.neighbours(key)]

    def _find_held(self, problem: Problem) -> list[Config]:
        """Books name hundreds of configs, and which of them can run does not depend on m."""
        space = space_of(problem)
        held = [each for each in self._configs[problem.op, problem.dtype] if self._can_run(space, each, problem)]
        return held or [space.fallbacks(problem)[0]]  # a scope has no build for rows that are less aligned than its own

    def _can_run(self, space: Space[Any], config: Config, problem: Problem) -> bool:
        if space.fault(config, problem):
            return False
        builds = space.build(config, problem), *space.companions(config, problem)
        return all(build in self._builds for build in builds)

    def _add_fallbacks(self, op: Op) -> str:
        """Returns the space that the op runs in."""
        k, gpu, name, variant = _ANY_K * op.uses_k, self.gpu.name, self.space_for(op.name), op.any_variant
        for dtype in op.dtypes:
            problem = make_problem(1, op.any_n, k, op=op.name, dtype=dtype, gpu=gpu, space=name, variant=variant)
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
            key = problem.op, problem.n, problem.k, problem.dtype, problem.num_sms, problem.variant, id(entry.config)
            own = spaces.get(problem.op)
            if key in seen or not own or problem.space not in (own, OPS[problem.op].spaces[own].within):
                continue
            if not (problem.chained or problem.op in _WITH_PLAIN_CALLS):
                continue
            space, here = space_of(problem), problem._replace(gpu=self.gpu.name)
            superseded = entry.revision != space.revision and book.measured(problem, space.revision)
            if superseded or any(each.measured(here, space.revision) for each in earlier):
                continue
            seen.add(key)
            space, here = OPS[problem.op].spaces[own], here._replace(space=own)
            if config := space.legal(entry.config, here):
                self._add(here, config, space.usual_builds(config, here))
                last_resort = space.fallbacks(here)[0]  # a server loads it, in the variant's own build
                self._add(here, last_resort, [space.build(last_resort, here)])

    def _add_scope(self, scope: Scope) -> frozenset[Build]:
        """Returns the builds that no call can do without."""
        op_shapes = sorted(op_shape for op_shape in scope.op_shapes if self.runs(op_shape.op))
        targets = [problem for op_shape in op_shapes for problem in self._targets(op_shape, scope)]
        for problem in targets:
            space = space_of(problem)
            last_resort = space.fallbacks(problem)[0]
            self._add(problem, last_resort, [space.build(last_resort, problem)])
        for op in sorted(scope.open_ops):
            self._add_fallbacks(OPS[op])
        needed = frozenset(self._builds)
        for problem in targets:
            space = space_of(problem)
            for config in self._likely_configs(problem):
                self._add(problem, config, [space.build(config, problem)])
        return needed

    def _targets(self, op_shape: OpShape, scope: Scope) -> list[Problem]:
        timings = scope.timings if op_shape.op in _WITH_PLAIN_CALLS else ["chained"]
        fields: dict[str, Any] = op_shape._asdict() | {"gpu": self.gpu.name, "space": self.space_for(op_shape.op)}
        fields |= {"n": min(op_shape.n, MAX_N), "k": min(op_shape.k, MAX_K)}
        caps = set(scope.caps or [self.gpu.num_sms])
        if op_shape.op in scope.open_ops:
            tuned = (key for book in self._books for key, _ in book.shapes())
            caps.update(key.num_sms for key in tuned if (key.op, key.n, key.k) == op_shape[:3])
        caps = {min(sms, self.gpu.num_sms) for sms in caps}
        return sorted({make_problem(1, **fields, num_sms=sms, timing=timing) for sms in caps for timing in timings})

    def _likely_configs(self, target: Problem) -> list[Config]:
        """What the books give a weight shape at any m, and in their gaps what the cost model likes."""
        space: Space[Config] = space_of(target)
        measured = {m for series in self._neighbours(target) for m in series}
        problems = [target._replace(m=m) for m in sorted({*OPS[target.op].grid, *measured})]
        known = {problem: recall(problem, self._books, None, "best") for problem in problems}
        gaps = [(problem, None) for problem, answer in known.items() if not answer and problem.m in _GUESSED_ROWS]
        answers = *filter(None, known.values()), *predict_all(gaps)
        return list(dict.fromkeys(space.config_type.from_fields(answer.config) for answer in answers))

    def _add(self, problem: Problem, config: Config, builds: Sequence[Build]) -> None:
        self._configs[problem.op, problem.dtype][config] = None
        self._builds.update(dict.fromkeys([*builds, *space_of(problem).companions(config, problem)]))


def _usual_ops(books: Sequence[Book]) -> list[str]:
    """The first book, a site's own if it has one, says which of the rarer ops run. The shipped ones have them all."""
    return [op.name for op in OPS.values() if not op.loaded_with or (books and books[0].forms(op.loaded_with))]


def books_for(own: FrozenBook | None, gpu: Gpu) -> list[Book]:
    """A site's own book, and behind it the shipped ones."""
    if own and own.gpu.arch != gpu.arch:
        raise InputError("book", f"{own.id} is for {own.gpu.name}, whose configs cannot run on {gpu.name}")
    return list({frozen.id: frozen.book for frozen in (own, *shipped_for(gpu)) if frozen}.values())
