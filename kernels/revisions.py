"""Each tuned kernel's revision, under which its times are stored. A result of any other revision is stale.

A revision moves when its kernel's machine code or launch changes, and only then. `tests/kernels/revisions` fails until
it has, and gives the new value.
"""

import hashlib
from collections.abc import Iterable
from typing import Protocol

HOPPER_GEMM = "6658d7b26497"
TRITON_GEMM = "abb9fff41034"
HOPPER_ROWWISE_GEMM = "d2a824bfccbe"
TRITON_ROWWISE_GEMM = "d92b78bcd78c"
HOPPER_GATED_GEMM = "6d2a2f0e8ef7"
HOPPER_BF16_GEMM = "4452ec4958b8"
TRITON_BF16_GEMM = "7fc28214c7d6"
HOPPER_EXPERTS = "405db139d7b6"
TRITON_EXPERTS = "8c3b0fa98511"
BLOCK_EXPERTS = "53dabaec29f6"
HOPPER_ROWWISE_EXPERTS = "27075d712c9a"
TRITON_ROWWISE_EXPERTS = "db14b88b0fda"
BF16_EXPERTS = "ccc52eb75a21"
MXFP4_EXPERTS = "a0bca24c713e"
INT4_EXPERTS = "e0124c703c65"
ROUTING = "87931534758b"
NORM = "9bfe08c86299"
QUANTIZE = "771cb9e040b5"
ROWWISE_QUANTIZE = "f7edffdc7909"
FUSED_NORM = "1e9d83c24bc0"
GATE = "32375fbae83d"
ROPE = "1f5a21edfa7c"
MATMUL = "0ff3925414ab"
SOFTMAX = "61661d139426"
TRANSPOSE = "cb7fbaa79c46"
DECODE_ATTENTION = "69ea93f86c82"


class Sourced(Protocol):
    def source(self) -> str:
        """What the cubin is compiled from: the code, all that it imports, and what the build adds."""


def revision_of(samples: Iterable[Sourced]) -> str:
    """The revision of another package's op: a hash of its source, since no test here can compile it.

    The samples are builds of one kernel. Between them they take every branch of the code that makes its builds.
    """
    return digest_of("\0".join(build.source() for build in samples))[:12]


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
