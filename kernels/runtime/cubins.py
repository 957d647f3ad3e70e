"""Compiled kernels, and their cache on disk, which any number of processes may fill at once."""

import dataclasses
import functools
import hashlib
import json
import logging
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import platformdirs

log = logging.getLogger("tilebook")


@dataclass(frozen=True)
class Cubin:
    name: str
    threads: int
    smem_bytes: int
    """The most that a launch may ask for."""
    compiler: str
    image: bytes = dataclasses.field(repr=False)
    report: str = ""
    """What ptxas said of registers and spills, where the compiler passes that on."""


class Build(Protocol):
    """The recipe for one cubin. It can be hashed and pickled, and compiles without a GPU."""

    @property
    def parameters(self) -> tuple[str, ...]:
        """The `struct` format of each of the kernel's parameters."""

    def identity(self) -> str:
        """Everything that the cubin depends on: its source with the config, and the compiler with its options."""

    def compile(self) -> Cubin: ...


def cache_folder() -> Path:
    """A container's settings pass through no shell, so a `~` arrives as it was written."""
    folder = os.environ.get("TILEBOOK_CACHE", "").strip() or platformdirs.user_cache_dir("tilebook")
    return Path(os.path.expanduser(folder))  # noqa: PTH111  # Path's own raises for a user who has no home


def fetch(build: Build) -> Cubin:
    """The build's cubin, compiled only if the cache lacks it."""
    if cubin := cached(build):
        return cubin
    cubin = build.compile()
    keep(build, cubin)
    return cubin


def cached(build: Build) -> Cubin | None:
    path = _path(build)
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    if checksum != _checksum(body):
        return None  # cut short, as by a full disk or a power cut
    header, _, image = body.partition(b"\n")
    return Cubin(**json.loads(header), image=image)


def keep(build: Build, cubin: Cubin) -> None:
    header = dataclasses.asdict(cubin)
    image = header.pop("image")
    body = json.dumps(header).encode() + b"\n" + image
    keep_file(_path(build), _checksum(body) + b"\n" + body)


def keep_file(path: Path, content: bytes) -> None:
    """Writes a file of the cache. The cache may be read-only, so a failure is only a warning."""
    # A rename is atomic, so a reader sees a whole file or none.
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        _warn_once(cache_folder(), error.strerror)


@functools.cache
def _warn_once(folder: Path, reason: str) -> None:
    log.warning(
        "cannot write to %s (%s), so what is missing there is compiled or fetched at each start", folder, reason
    )


def _path(build: Build) -> Path:
    return cache_folder() / "cubins" / hashlib.sha256(build.identity().encode()).hexdigest()[:32]


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
