"""The build of a CUDA C++ kernel: files of source, and a header that is written for each config.

It compiles in this process, and needs NVRTC's library, but neither a GPU nor nvcc.
"""

import functools
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from tilebook.kernels.errors import CompileError
from tilebook.kernels.revisions import digest_of
from tilebook.kernels.runtime.cubins import Cubin

HEADER = "config.cuh"

_INCLUDE = re.compile(r'#\s*include\s*"([^"]+)"')


class CudaBuild(ABC):
    """A subclass is a frozen dataclass of what the header is written from."""

    MAIN: ClassVar[Path]
    """The file to compile. Only what it or the header includes is part of the kernel."""
    FOLDERS: ClassVar[tuple[Path, ...]] = ()
    """Where else to look for included files, after the main file's own folder."""
    FUNCTION: ClassVar[str]
    ARCHITECTURE: ClassVar[str] = "sm_90a"

    @property
    @abstractmethod
    def threads(self) -> int: ...

    @property
    @abstractmethod
    def smem_bytes(self) -> int:
        """The most that a launch may ask for."""

    @abstractmethod
    def _header(self) -> str:
        """The text of `config.cuh`."""

    def identity(self) -> str:
        header = self._header()
        files = _digest(self.MAIN, self.FOLDERS, *_INCLUDE.findall(header))
        compiler = f"{_version()} {_options(self.ARCHITECTURE)}"
        return f"{compiler} {self.FUNCTION} {self.threads} {self.smem_bytes} {files} {header}"

    def compile(self) -> Cubin:
        header = self._header()
        files = {**_files(self.MAIN, self.FOLDERS, *_INCLUDE.findall(header)), HEADER: header}
        image, report = _compile(self.MAIN.name, files, self.ARCHITECTURE)
        return Cubin(self.FUNCTION, self.threads, self.smem_bytes, _version(), image, report)


@functools.cache
def _files(main: Path, folders: tuple[Path, ...], *included: str) -> Mapping[str, str]:
    """Read once, so that a process compiles the very text that it hashed. A missing file is NVRTC's to report."""
    files: dict[str, str] = {}
    waiting = [main.name, *included]
    while waiting:
        name = waiting.pop()
        paths = (folder / name for folder in (main.parent, *folders))
        if name not in (*files, HEADER) and (path := next(filter(Path.is_file, paths), None)):
            files[name] = path.read_text("utf-8-sig")
            waiting += _INCLUDE.findall(files[name])
    return files


@functools.cache
def _digest(main: Path, folders: tuple[Path, ...], *included: str) -> str:
    files = _files(main, folders, *included)
    return digest_of("\0".join(f"{name}\0{files[name]}" for name in sorted(files)))


@functools.cache
def _bindings() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError) as error:
        raise CompileError("NVRTC is missing: install a CUDA build of torch, or nvidia-cuda-nvrtc") from error
    return nvrtc


@functools.cache
def has_nvrtc() -> bool:
    try:
        _bindings()
    except CompileError:
        return False
    return True


@functools.cache
def _version() -> str:
    _, major, minor = _bindings().nvrtcVersion()
    return f"NVRTC {major}.{minor}"


def _options(architecture: str) -> list[str]:
    # NVRTC's own cache would start the CUDA driver in each compiling process, only to repeat Tilebook's.
    no_cache = ["--no-cache"] if _bindings().nvrtcVersion()[1:] >= (12, 9) else []
    return [f"--gpu-architecture={architecture}", "--std=c++20", "--ptxas-options=-v", *no_cache]


def _compile(main: str, files: Mapping[str, str], architecture: str) -> tuple[bytes, str]:
    """Compiles the file named `main`, which may include the others. Returns the cubin and ptxas's report."""
    nvrtc = _bindings()
    names = [name for name in files if name != main]
    _, program = nvrtc.nvrtcCreateProgram(
        files[main].encode(),
        main.encode(),
        len(names),
        [files[name].encode() for name in names],
        [name.encode() for name in names],
    )
    try:
        flags = [option.encode() for option in _options(architecture)]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        report = log.decode().rstrip("\0\n")
        if status:
            raise CompileError(" ".join(report.split()) or status.name)
        image = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, image)
        return bytes(image), report
    finally:
        nvrtc.nvrtcDestroyProgram(program)
