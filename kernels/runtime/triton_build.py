"""Compiles Triton kernels ahead of time into the same cubins, cache and launcher as the CUDA ones.

Triton's own launcher would specialise on argument values, and so compile again for a new shape.
"""

import functools
import importlib
import pkgutil
import tempfile
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tilebook.kernels.errors import CompileError
from tilebook.kernels.revisions import digest_of
from tilebook.kernels.runtime.cubins import Cubin
from tilebook.kernels.runtime.triton_source import plain_python

TRITON_TYPES = {"bf16": "bf16", "fp16": "fp16", "fp32": "fp32", "fp8": "fp8e4nv"}
"""Triton's names for the dtypes of a key."""

_FORMATS = {"i32": "i", "i64": "q", "fp32": "f"}
_ALIGNED = ":16"
_one_compile = threading.Lock()

SCRATCH_POINTERS = 2
"""Triton appends these to a kernel's parameters, for features that no kernel here uses."""


@dataclass(frozen=True)
class TritonBuild:
    kernel: str
    """`module:function`. Named, so that making a build imports neither Triton nor the kernel."""
    types: tuple[str, ...]
    """Those of the leading, run-time parameters, such as `*bf16` or `i32`. The suffix `:16` promises a multiple of 16:
    in bytes for a pointer, and in value for a number."""
    constants: tuple[tuple[str, Hashable], ...]
    arch: int
    warps: int
    stages: int = 1

    @property
    def parameters(self) -> tuple[str, ...]:
        formats = ("Q" if name.startswith("*") else _FORMATS[name.removesuffix(_ALIGNED)] for name in self.types)
        return (*formats, *"Q" * SCRATCH_POINTERS)

    def function(self) -> Any:
        return pkgutil.resolve_name(self.kernel)

    def source(self) -> str:
        constants = sorted(self.constants)
        return f"{digest_of(plain_python(self.kernel))} {self.types} {constants} {self.arch} {self._options()}"

    def identity(self) -> str:
        """The compiler's part is what Triton's own cache goes by: ptxas's version, all options, and its settings."""
        try:
            from triton._C.libtriton import get_cache_invalidating_env_vars

            backend, settings = _backend(self.arch), sorted(get_cache_invalidating_env_vars().items())
            compiler = f"{_version()} {backend.hash()} {backend.parse_options(self._options()).hash()} {settings}"
        except (ImportError, OSError, RuntimeError) as error:
            raise CompileError(f"Triton or its ptxas cannot be run: {error}") from error
        return f"{compiler} {self.source()}"

    def compile(self) -> Cubin:
        import triton

        function = self.function()
        signature = dict.fromkeys(function.arg_names, "constexpr")
        signature.update(zip(function.arg_names, (name.removesuffix(_ALIGNED) for name in self.types), strict=False))
        aligned = {(at,): [["tt.divisibility", 16]] for at, name in enumerate(self.types) if name.endswith(_ALIGNED)}
        try:
            with _empty_triton_cache():
                source = triton.compiler.ASTSource(function, signature, dict(self.constants), aligned)
                compiled = triton.compile(source, _backend(self.arch).target, self._options())
                image = compiled.asm["cubin"]
        except Exception as error:  # Triton's passes raise errors of many unrelated types
            raise CompileError(f"{self.kernel}: {' '.join(str(error).split())[-500:]}") from error
        facts = compiled.metadata
        if facts.global_scratch_size or facts.profile_scratch_size:
            raise CompileError(f"{self.kernel} needs scratch memory, which no launch here provides")
        return Cubin(facts.name, 32 * facts.num_warps, facts.shared, _version(), image)

    def _options(self) -> dict[str, int | bool]:
        return {"num_warps": self.warps, "num_stages": self.stages, "enable_fp_fusion": True}


@functools.cache
def _backend(arch: int) -> Any:
    from triton.backends.compiler import GPUTarget
    from triton.compiler import make_backend

    return make_backend(GPUTarget("cuda", arch, 32))


@contextmanager
def _empty_triton_cache() -> Iterator[None]:
    """Triton's own cache would hand back a file that was cut short, and needs a HOME that can be written.

    Its setting holds for the whole process, so an engine's other threads are passed on to the cache that they had.
    """
    from triton import knobs
    from triton.runtime.cache import FileCacheManager

    with _one_compile, tempfile.TemporaryDirectory(prefix="tilebook-") as folder, knobs.cache.scope():
        thread, usual = threading.current_thread(), knobs.cache.manager_class or FileCacheManager

        def manager(key: str, **kinds: bool) -> Any:
            if kinds or threading.current_thread() is not thread:
                return usual(key, **kinds)
            empty = FileCacheManager(key, override=True)  # the one kind that makes no folder
            empty.cache_dir, empty.lock_path = folder, f"{folder}/lock"
            return empty

        knobs.cache.manager_class = manager
        yield


@functools.cache
def _version() -> str:
    return f"Triton {importlib.import_module('triton').__version__}"
