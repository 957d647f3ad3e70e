"""A kernel's revision, under which its times are stored."""

import hashlib
from collections.abc import Iterable
from typing import Protocol

# Release 0.1.0 hashed a kernel's files as they stood. While a kernel is the one of that release, it keeps the name that
# databases, books and older clients know it by. A row is dead once its kernel has changed.
_RELEASED = {
    "65da9e0b5837": "6658d7b26497",  # the Hopper GEMM
    "a9ca3f825109": "abb9fff41034",  # the Triton GEMM
    "42068c2320c0": "9bfe08c86299",  # the norms
    "e6372e0e73d1": "771cb9e040b5",  # the quantiser
    "f60a1827017c": "0ff3925414ab",  # the fp16 matmul
    "280d97931e54": "61661d139426",  # the softmax
    "288e4925ba3f": "cb7fbaa79c46",  # the transpose
}


class Sourced(Protocol):
    def source(self) -> str:
        """What the cubin is compiled from: the code, all that it imports or includes, and what the build adds."""


def revision_of(samples: Iterable[Sourced]) -> str:
    """The samples are builds of one kernel. Between them they take every branch of the code that makes its builds."""
    digest = digest_of("\0".join(build.source() for build in samples))[:12]
    return _RELEASED.get(digest, digest)


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
