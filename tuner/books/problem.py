"""The key that every result is stored under.

Its fields are declared here alone. Columns, schemas, flags, replies and the formats of files are made from `FIELDS`.
"""

from collections.abc import Mapping
from typing import Annotated, NamedTuple, get_args

from tilebook.tuner.books.variants import MAX_VARIANT_LENGTH, numbers_of

MAX_OP_LENGTH = 256  # room for a kernel's qualified name


class About(NamedTuple):
    help: str
    required: bool = False
    """Whether a caller has to give it."""
    max_length: int = 200
    """Of a text."""


class Problem(NamedTuple):
    """One shape of one op on one target. `tilebook.tuner.books.keys.make_problem` builds checked ones.

    A tuple rather than a dataclass, because every lookup hashes one.
    """

    op: Annotated[
        str, About("The kind of kernel. Default: gemm, or gemm_masked with groups.", max_length=MAX_OP_LENGTH)
    ]
    m: Annotated[int, About("Rows, usually tokens. For a masked GEMM, the expected rows per group.", required=True)]
    n: Annotated[int, About("Output columns.", required=True)]
    k: Annotated[int, About("The inner size of a matrix product. Other ops have none.")]
    groups: Annotated[int, About("The number of experts or weight matrices of a grouped op. Default: 1.")]
    dtype: Annotated[str, About("The input type. Default: the op's own.")]
    gpu: Annotated[str, About("A device name, h100 or h200. Default: TILEBOOK_GPU, else the service's or this host's.")]
    num_sms: Annotated[int, About("The most SMs that a kernel may use. Default: all.")]
    space: Annotated[str, About("The back end: full (CUDA), classic, triton, or invariant for batch invariance.")]
    timing: Annotated[
        str, About("chained (the default) times the kernel overlapped with Tilebook's others; plain, alone.")
    ]
    variant: Annotated[
        str, About("The op's further parameters, such as top_k=8,total=128.", max_length=MAX_VARIANT_LENGTH)
    ] = ""

    @property
    def chained(self) -> bool:
        return self.timing == "chained"

    @property
    def without_m(self) -> "Problem":
        """What the problems of one weight shape share: everything but m."""
        return self._replace(m=0)

    @property
    def variant_values(self) -> Mapping[str, int]:
        """The fields that the op's record declares. Each variant is parsed once."""
        return numbers_of(self.variant)

    def given(self) -> dict[str, int | str]:
        """The fields, without an empty variant, as a book file has them."""
        return {name: value for name, value in self._asdict().items() if value != ""}

    def __str__(self) -> str:
        sizes = "x".join(str(size) for size in (self.m, self.n, self.k) if size)
        groups = f" in {self.groups} groups" if self.groups > 1 else ""
        return f"{self.op} {sizes}{groups}" + (f" with {self.variant}" if self.variant else "")


class KeyField(NamedTuple):
    type: type
    about: About


FIELDS = {name: KeyField(*get_args(hint)) for name, hint in Problem.__annotations__.items()}
SIZES = ("m", "n", "k")
