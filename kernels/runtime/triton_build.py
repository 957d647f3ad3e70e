"""Compiles Triton kernels ahead of time into the same cubins, cache and launcher as the CUDA ones.

Triton's own launcher would specialise on argument values, and so compile again for a new shape.
"""

import functools
import importlib
import pkgutil
from dataclasses import dataclass
from typing import Any

from tilebook.kernels.errors import CompileError
from tilebook.kernels.runtime.cubins import Cubin

TRITON_TYPES = {"bf16": "bf16", "fp16": "fp16", "fp32": "fp32", "fp8": "fp8e4nv"}
"""Triton's names for the dtypes of a key."""

_FORMATS = {"i32": "i", "i64": "q", "fp32": "f"}
_ALIGNED = ":16"

SCRATCH_POINTERS = 2
"""Triton appends these to a kernel's parameters, for features that no kernel here uses."""


@dataclass(frozen=True)
class TritonBuild:
    kernel: str
    """`module:function`. Named, so that making a build imports neither Triton nor the kernel."""
    revision: str
    types: tuple[str, ...]
    """Those of the leading, run-time parameters, such as `*bf16` or `i32`. The suffix `:16` promises a multiple of 16:
    in bytes for a pointer, and in value for a number."""
    constants: tuple[tuple[str, int | bool], ...]
    arch: int
    warps: int
    stages: int = 1

    @property
    def parameters(self) -> tuple[str, ...]:
        formats = ("Q" if name.startswith("*") else _FORMATS[name.removesuffix(_ALIGNED)] for name in self.types)
        return (*formats, *"Q" * SCRATCH_POINTERS)

    def function(self) -> Any:
        return pkgutil.resolve_name(self.kernel)

    def identity(self) -> str:
        return f"{_version()} {self}"

    def compile(self) -> Cubin:
        import triton
        from triton.backends.compiler import GPUTarget

        function = self.function()
        signature = dict.fromkeys(function.arg_names, "constexpr")
        signature.update(zip(function.arg_names, (name.removesuffix(_ALIGNED) for name in self.types), strict=False))
        aligned = {(at,): [["tt.divisibility", 16]] for at, name in enumerate(self.types) if name.endswith(_ALIGNED)}
        try:
            compiled = triton.compile(
                triton.compiler.ASTSource(function, signature, dict(self.constants), aligned),
                GPUTarget("cuda", self.arch, 32),
                {"num_warps": self.warps, "num_stages": self.stages, "enable_fp_fusion": True},
            )
        except Exception as error:  # Triton's passes raise errors of many unrelated types
            raise CompileError(f"{self.kernel}: {' '.join(str(error).split())[-500:]}") from error
        facts = compiled.metadata
        if facts.global_scratch_size or facts.profile_scratch_size:
            raise CompileError(f"{self.kernel} needs scratch memory, which no launch here provides")
        return Cubin(facts.name, 32 * facts.num_warps, facts.shared, _version(), compiled.asm["cubin"])


@functools.cache
def _version() -> str:
    return f"Triton {importlib.import_module('triton').__version__}"
