"""The builds of the expert layer's small kernels. They have nothing to tune, so a few serve every shape."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild

ID_TYPES = ("i32", "i64")
WEIGHT_TYPES = ("bf16", "fp32")

BLOCKS = 8
"""The blocks of 128 values in a program: one load of 16 bytes for each thread."""
ACTIVATE_BLOCKS = 16
"""More, since that kernel has only two loads in flight for each block, where the others have one for each slot."""


class Builds(NamedTuple):
    count_tokens: Mapping[str, TritonBuild]
    """By the type of the ids, like the next two."""
    place_contiguous: Mapping[str, TritonBuild]
    place_masked: Mapping[str, TritonBuild]
    scatter: TritonBuild
    activate: TritonBuild
    combine: Mapping[str, TritonBuild]
    """By the type of the router's weights."""


def all_builds(gpu: Gpu) -> list[TritonBuild]:
    """Everything that an expert layer can launch besides its GEMMs."""
    return [build for part in builds_for(gpu) for build in (part.values() if isinstance(part, Mapping) else [part])]


@functools.cache
def builds_for(gpu: Gpu) -> Builds:
    def build(name: str, types: str, warps: int = 4, **constants: int | bool) -> TritonBuild:
        kernel, fixed = f"tilebook.kernels.experts.kernel:tilebook_{name}", (*constants.items(), ("PDL", gpu.has_pdl))
        return TritonBuild(kernel, tuple(types.split()), fixed, gpu.arch, warps)

    # Every program reads all ids. A decode step's fit one small pass, and a prefill's go in long ones.
    place, to_fp8 = "*i32 *i32 *i32 i32 i32 i32", "*bf16:16 *i32 *fp8e4nv:16 *fp32"
    return Builds(
        count_tokens={ids: build("count_tokens", f"*{ids} *i32 i32 i32", 16, TOKENS=1024) for ids in ID_TYPES},
        place_contiguous={
            ids: build("place_tokens", f"*{ids} {place}", 16, CONTIGUOUS=True, TOKENS=1024) for ids in ID_TYPES
        },
        place_masked={ids: build("place_tokens", f"*{ids} {place}", CONTIGUOUS=False, TOKENS=128) for ids in ID_TYPES},
        scatter=build("scatter_tokens", f"{to_fp8} i32 i32 i32 i32 i64 i64", BLOCKS=BLOCKS),
        activate=build("activate_rows", f"{to_fp8} i32 i32 i32 i64", BLOCKS=ACTIVATE_BLOCKS),
        combine={
            weights: build("combine_rows", f"*bf16:16 *i32 *{weights} *bf16:16 i32 i32 i32", BLOCKS=BLOCKS)
            for weights in WEIGHT_TYPES
        },
    )
