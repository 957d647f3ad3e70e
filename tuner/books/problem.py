"""The key that every result is stored under."""

from typing import NamedTuple


class Problem(NamedTuple):
    """One shape of one op on one target. `tilebook.tuner.books.keys.make_problem` builds checked ones.

    A tuple rather than a dataclass, because every lookup hashes one.
    """

    op: str
    m: int
    n: int
    k: int
    groups: int
    dtype: str
    gpu: str
    num_sms: int
    space: str
    timing: str

    @property
    def chained(self) -> bool:
        return self.timing == "chained"

    @property
    def family(self) -> "Problem":
        """What the problems of one weight shape share: everything but m."""
        return self._replace(m=0)

    def __str__(self) -> str:
        sizes = "x".join(str(size) for size in (self.m, self.n, self.k) if size)
        return f"{self.op} {sizes}" + (f" in {self.groups} groups" if self.groups > 1 else "")
