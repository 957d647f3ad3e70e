"""Compares the kernels' machine code and launches with `recorded.json`, or records them. It needs no GPU.

    python tests/kernels/revisions/fingerprints.py check [--launches-only] [ROOM or KERNEL ...]
    python tests/kernels/revisions/fingerprints.py record [--keep-revisions] [ROOM or KERNEL ...]
    python tests/kernels/revisions/fingerprints.py show KERNEL

`--keep-revisions` is for a change of compiler or of samples, in a commit that changes no kernel.
`show` prints a kernel's launches, so that those of two commits can be compared.
"""

import argparse
import functools
import hashlib
import json
import re
import struct
import sys
from pathlib import Path

import samples
from mock_gpu import CudaTensors, MockDriver

import tilebook
from tilebook.kernels import revisions
from tilebook.kernels.runtime import cuda_build, triton_build
from tilebook.kernels.runtime.cubins import fetch
from tilebook.kernels.runtime.triton_build import TritonBuild

RECORDED = Path(__file__).with_name("recorded.json")
RECORD = "python tests/kernels/revisions/fingerprints.py record"

_SECTION = struct.Struct("<I 20x Q Q 24x")  # of an ELF file: its name, offset and size
_REGISTER_COUNT = re.compile(rb"\x04\x2f\x08\x00....(....)", re.DOTALL)  # EIATTR_REGCOUNT, after its function's symbol
_DRIVER = MockDriver()


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def machine_code(cubin):
    """Instructions, constant tables, registers and shared memory. Other sections hold names, paths and line numbers."""
    image = cubin.image
    table, count, names_index = struct.unpack_from("<40x Q 12x H H", image)
    sections = list(_SECTION.iter_unpack(image[table : table + count * _SECTION.size]))
    parts = []
    for name_offset, offset, size in sections:
        name = image[sections[names_index][1] + name_offset :].partition(b"\0")[0]
        if name.startswith((b".text.", b".nv.constant2", b".nv.constant3")):
            parts.append(image[offset : offset + size])
        elif name.startswith(b".nv.shared."):
            parts.append(size)
        elif name == b".nv.info":
            registers = _REGISTER_COUNT.findall(image[offset : offset + size])
    assert parts and registers, f"the cubin of {cubin.name} has a layout that is not known here"
    return digest([parts, registers, cubin.smem_bytes])


def code_of(build):
    return digest(build._header()) if samples.is_left_uncompiled(build) else machine_code(fetch(build))


def capture(function):
    _DRIVER.launches = []
    with CudaTensors():
        result = list(function() or ())
    return _DRIVER.launches, result


@functools.cache
def launches_of(kernel):
    return capture(samples.KERNELS[kernel][1])[0]


@functools.cache
def hopper_tiles():
    launches, choices = capture(samples.hopper_tiles)
    return [launch for _, launch in launches], choices


def fingerprint(kernel, compiles=True):
    launches = launches_of(kernel)
    tile_launches, tile_choices = hopper_tiles() if kernel in ("HOPPER_GEMM", "HOPPER_ROWWISE_GEMM") else ([], [])
    found = {"launch": digest([[launch for _, launch in launches], tile_launches])}
    if compiles:
        code = {build: code_of(build) for build in dict(launches)}
        found["machine code"] = digest([[code[build] for build, _ in launches], tile_choices])
    return found


def unmoved(kernel, found, recorded):
    """Says so if a tuned kernel has changed and still has its recorded revision."""
    changed = " and ".join(part for part in found if found[part] != recorded.get(part))
    if changed and (revision := getattr(revisions, kernel, None)) and revision == recorded.get("revision"):
        advice = f'Set {kernel} = "{digest(found)}" in kernels/revisions.py, run `{RECORD}`, and tune it again'
        return f"{kernel}: its {changed} changed, so its stored times no longer hold. {advice}"
    return None


def difference(kernel, found, recorded):
    if message := unmoved(kernel, found, recorded):
        return message
    found = found | {"revision": getattr(revisions, kernel, None)}
    if changed := " and ".join(part for part in found if found[part] != recorded.get(part)):
        return f"{kernel}: its {changed} changed. If that is meant, and its tests pass on a GPU, run `{RECORD}`"
    return None


def unsampled():
    """The CUDA files and Triton kernels that no sample reaches, and the revisions that no sample guards."""
    reached = set(samples.KERNELS)
    for build in {build for kernel in samples.KERNELS for build, _ in launches_of(kernel)}:
        if isinstance(build, TritonBuild):
            reached.add(build.kernel.partition(":")[2])
        else:
            reached |= set(cuda_build._files(build.MAIN, build.FOLDERS, "ptx.cuh"))
    package = Path(tilebook.__file__).parent
    names = {path.name for path in (package / "kernels").rglob("*.cu*")} | set(filter(str.isupper, vars(revisions)))
    for path in (path for folder in package.iterdir() if folder.is_dir() for path in folder.rglob("*.py")):
        names |= set(re.findall(r"^@triton\.jit.*\ndef (tilebook_\w+)", path.read_text(), re.MULTILINE))
    return [f"{name} has no sample in tests/kernels/revisions/samples.py" for name in sorted(names - reached)]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("command", choices=["check", "record", "show"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--launches-only", action="store_true")
    parser.add_argument("--keep-revisions", action="store_true")
    options = parser.parse_intermixed_args()
    known = {*samples.KERNELS, *(room for room, _ in samples.KERNELS.values())}
    if unknown := set(options.names) - known:
        parser.error(f"{', '.join(unknown)} is none of {', '.join(sorted(known))}")
    chosen = [name for name, (room, _) in samples.KERNELS.items() if {name, room} & set(options.names or [name])]
    recorded, problems = json.loads(RECORDED.read_text())["kernels"], []

    if options.command == "show":
        print("\n".join(f"{build} {launch}" for kernel in chosen for build, launch in launches_of(kernel)))
    elif options.command == "check":
        found = {kernel: fingerprint(kernel, compiles=not options.launches_only) for kernel in chosen}
        problems = [difference(kernel, found[kernel], recorded.get(kernel, {})) for kernel in chosen]
        problems += [] if options.names else unsampled()
    else:
        found = {kernel: fingerprint(kernel) for kernel in chosen}
        if not options.keep_revisions:
            problems = [unmoved(kernel, found[kernel], recorded.get(kernel, {})) for kernel in found]
        if not any(problems):
            compilers = [cuda_build._version(), triton_build._version()]
            recorded |= {kernel: {"revision": getattr(revisions, kernel, None)} | found[kernel] for kernel in found}
            rows = {kernel: recorded[kernel] for kernel in samples.KERNELS if kernel in recorded}
            RECORDED.write_text(json.dumps({"compilers": compilers, "kernels": rows}, indent=2) + "\n")
    sys.exit("\n".join(filter(None, problems)) or 0)


if __name__ == "__main__":
    main()
