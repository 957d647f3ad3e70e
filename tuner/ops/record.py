"""All that the search, the store, the routes and the command line know about a kernel."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from tilebook.kernels.config import Config, Fields
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.cubins import Build
from tilebook.tuner.books.grids import Grid
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import VariantField, variant_of

C = TypeVar("C", bound=Config)

ALL = 1 << 16
"""More configs than any space ranks."""


class Space(ABC, Generic[C]):
    """The configs of one kernel: which are legal, which look fast, and how each is compiled."""

    config_type: type[C]
    same_bits = False
    """Whether a row of one weight shape gets the same bits under every legal config, at every m."""
    within: str | None = None
    """The name of a wider space of the same kernel. What wins there is borrowed, if it is legal here."""

    @property
    @abstractmethod
    def revision(self) -> str:
        """Names the kernel's machine code and launch. Times measured under another revision are stale."""

    @abstractmethod
    def runs_on(self, gpu: Gpu) -> bool: ...

    @abstractmethod
    def fault(self, config: C, problem: Problem) -> str | None:
        """Why the config is not legal for the problem, or None if it is."""

    @abstractmethod
    def ranked(self, problem: Problem, count: int) -> list[C]:
        """At most `count` legal configs that are worth timing, the cost model's favourite first."""

    @abstractmethod
    def baseline(self, problem: Problem) -> C:
        """The untuned choice that gains are reported against: the wave rule's, for a Hopper GEMM."""

    @abstractmethod
    def build(self, config: C, problem: Problem) -> Build:
        """The recipe for the cubin that runs the config."""

    def companions(self, config: C, problem: Problem) -> Sequence[Build]:
        """The other cubins that a call may launch with `build`'s, for an op of several kernels."""
        return ()

    def predict(self, problem: Problem) -> C:
        return self.ranked(problem, 1)[0]

    def predict_many(self, problems: Sequence[Problem]) -> list[C]:
        """What `predict` gives for each. Some cost models weigh many at once for far less than one at a time."""
        return [self.predict(problem) for problem in problems]

    def expects_loss(self, problem: Problem) -> bool:
        """Whether the op's alternative is likely to be faster, for a problem at which no book has raced the two."""
        return False

    def fallbacks(self, problem: Problem) -> Sequence[C]:
        """A few configs for shapes that no book has. The first is legal for every problem.

        They and their builds depend on neither the sizes, the variant nor the cap.
        """
        return [self.baseline(problem)]

    def best_of(self, configs: Sequence[C], problem: Problem) -> C:
        """The cost model's favourite among some legal configs, or the first if it ranks none of them."""
        return next((config for config in self.ranked(problem, ALL) if config in configs), configs[0])

    def usual_builds(self, config: C, problem: Problem) -> Sequence[Build]:
        """Those that calls launch on the tensors that models have."""
        return [self.build(config, problem)]

    def every_build(self, config: C, problem: Problem) -> Sequence[Build]:
        """Those that calls launch on any tensors of the problem's type, however they are aligned."""
        return self.usual_builds(config, problem)

    def describe(self, config: C, problem: Problem) -> dict[str, Any]:
        """The config as an answer shows it: its fields, and whatever a caller would derive from them."""
        return config.fields()

    def legal(self, fields: Fields, problem: Problem) -> C | None:
        """The config that stored fields name, if this revision can run it on the problem."""
        try:
            config = self.config_type.from_fields(fields)
        except InputError:
            return None
        return None if self.fault(config, problem) else config


class Work(NamedTuple):
    """The least that a problem asks of the GPU."""

    flops: int
    bytes: int


@dataclass(frozen=True)
class Op:
    name: str
    dtypes: tuple[str, ...]
    """The default comes first."""
    grid: Grid
    spaces: Mapping[str, Space[Any]]
    """The first that runs on a GPU is its default."""
    check: Callable[[Problem], None]
    """Raises `InputError` for sizes, or a variant beside them, that the kernel cannot take."""
    work: Callable[[Problem], Work]
    workload: str
    """`module:name` of the op's `Workload`: its inputs, reference and launch. Named, because it imports torch."""
    uses_k: bool = False
    grouped: bool = False
    obeys_cap: bool = False
    """Whether `num_sms` limits the kernel's grid."""
    waves: Callable[[Problem], Fields] | None = None
    """The wave rule's own numbers, for the ops that it covers."""
    variant: Mapping[str, VariantField] = field(default_factory=dict)
    """What else its keys hold, by lower-case name. Spaces and workloads read `problem.variant_values`."""
    loaded_with: str | None = None
    """For an op that few models run: unless asked for, it is loaded up front only if the book has this op's results."""
    any_n: int = 128
    """That of a problem which stands for all of the op's."""
    alternative: str = ""
    """What a caller can run in its place, and its workload races it against: `unfused`, `vllm` or `cublas`."""

    @property
    def any_variant(self) -> str:
        """For a problem that stands for all of the op's: each field's default, or else its least value."""
        fields = self.variant.items()
        return variant_of(**{name: least if default is None else default for name, (least, _, default) in fields})

    @property
    def can_be_invariant(self) -> bool:
        return any(space.same_bits for space in self.spaces.values())

    def spaces_on(self, gpu: Gpu) -> tuple[str, ...]:
        return tuple(name for name, space in self.spaces.items() if space.runs_on(gpu))
