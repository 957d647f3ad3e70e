"""Gets the cubins of many builds: from the cache, or else from compilers on all cores. It needs no GPU."""

import importlib.util
import logging
import random
from contextlib import closing
from typing import NamedTuple

from tilebook.client.runtime.kernel_set import KernelSet
from tilebook.kernels.errors import CompileError
from tilebook.kernels.runtime import cubins
from tilebook.kernels.runtime.cubins import Build, Cubin
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.tuner.measure.compiler import Compiler

log = logging.getLogger("tilebook")


class Compiled(NamedTuple):
    cubins: dict[Build, Cubin]
    fresh: int
    """How many of them the cache lacked."""


def precompile(kernel_set: KernelSet) -> Compiled:
    """A book's config that does not compile here is dropped from the kernel set. A fallback that does not is fatal."""
    if not importlib.util.find_spec("triton"):
        raise CompileError("Triton is missing: install a CUDA build of torch, which brings it")
    found = {build: cubin for build in kernel_set.builds if (cubin := cubins.cached(build))}
    missing = [build for build in kernel_set.builds if build not in found]
    failed: dict[Build, CompileError] = {}
    for build, outcome in _compile_all(missing).items():
        if isinstance(outcome, Cubin):
            found[build] = outcome
        elif build in kernel_set.fallbacks:
            raise outcome
        else:
            failed[build] = outcome
    if failed:
        example = next(iter(failed.values()))
        log.warning("skipping %d of the book's kernels, which do not compile here: %s", len(failed), example)
        kernel_set.drop(failed)
    return Compiled(found, len(missing) - len(failed))


def _compile_all(builds: list[Build]) -> dict[Build, Cubin | CompileError]:
    # Ranks that start together share the work through the cache, if each goes through it in an order of its own.
    builds = random.Random().sample(builds, len(builds))
    # A CUDA build takes several times as long as a Triton one, and at the end would leave the other cores idle.
    builds.sort(key=lambda build: isinstance(build, TritonBuild))
    outcomes: dict[Build, Cubin | CompileError] = {}
    with closing(Compiler(niceness=0)) as compiler:
        for build, future in [(build, compiler.submit(build)) for build in builds]:
            try:
                outcomes[build] = future.result()
            except CompileError as error:
                outcomes[build] = error
    return outcomes
