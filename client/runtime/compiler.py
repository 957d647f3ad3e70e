"""What runs in each of `precompile`'s processes. It has a module of its own, so that they import little."""

import os

from tilebook.kernels.runtime.cubins import Build, Cubin


class Compiler:
    def __init__(self) -> None:
        os.environ.pop("TRITON_INTERPRET", None)  # a kernel that is defined under it cannot be compiled

    def compile(self, build: Build) -> Cubin:
        """The parent keeps it, and so has it even if the cache is read-only."""
        return build.compile()
