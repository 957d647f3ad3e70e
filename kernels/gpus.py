"""GPU types by name, so that a machine without the GPU can still answer for it."""

import re
from dataclasses import dataclass

from tilebook.kernels.errors import InputError


@dataclass(frozen=True)
class Gpu:
    """What decides which configs a type of GPU can run."""

    name: str
    arch: int
    """The compute capability as one number: 90 is Hopper."""
    num_sms: int
    smem_bytes: int
    """The most shared memory that one CTA may ask for."""

    @property
    def is_hopper(self) -> bool:
        return self.arch == 90

    @property
    def has_fp8(self) -> bool:
        return self.arch >= 89

    @property
    def has_pdl(self) -> bool:
        """Whether a kernel can start while the one before it still runs (programmatic dependent launch)."""
        return self.arch >= 90


_DATA_CENTRE_SMEM = 232_448
_WORKSTATION_SMEM = 101_376

H100 = Gpu("NVIDIA H100 80GB HBM3", 90, 132, _DATA_CENTRE_SMEM)
H200 = Gpu("NVIDIA H200", 90, 132, _DATA_CENTRE_SMEM)

_LISTED = (
    H100,
    H200,
    Gpu("NVIDIA H100 PCIe", 90, 114, _DATA_CENTRE_SMEM),
    Gpu("NVIDIA H100 NVL", 90, 132, _DATA_CENTRE_SMEM),
    Gpu("NVIDIA H200 NVL", 90, 132, _DATA_CENTRE_SMEM),
    Gpu("NVIDIA H800", 90, 132, _DATA_CENTRE_SMEM),
    Gpu("NVIDIA H20", 90, 78, _DATA_CENTRE_SMEM),
    Gpu("NVIDIA GH200 480GB", 90, 132, _DATA_CENTRE_SMEM),
    Gpu("NVIDIA B200", 100, 148, _DATA_CENTRE_SMEM),
    Gpu("NVIDIA L4", 89, 58, _WORKSTATION_SMEM),
    Gpu("NVIDIA L40S", 89, 142, _WORKSTATION_SMEM),
    Gpu("NVIDIA GeForce RTX 4090", 89, 128, _WORKSTATION_SMEM),
    Gpu("NVIDIA GeForce RTX 5090", 120, 170, _WORKSTATION_SMEM),
)


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]|nvidia|geforce", "", name.lower())


_ALIASES = {"h100": _plain(H100.name), "h100sxm": _plain(H100.name), "h200sxm": _plain(H200.name)}
_known = {_plain(gpu.name): gpu for gpu in _LISTED}
_by_exact_name = {gpu.name: gpu for gpu in _LISTED}


def register(gpu: Gpu) -> None:
    """Makes a GPU that a driver has described known by its name. The driver's word replaces the list's."""
    _known[_plain(gpu.name)] = _by_exact_name[gpu.name] = gpu


def known_gpus() -> list[Gpu]:
    return list(_known.values())


def gpu_named(name: str) -> Gpu:
    """Finds a GPU type by its device name in any spelling, or by `h100` or `h200`."""
    if gpu := _by_exact_name.get(name):
        return gpu
    plain = _plain(name)
    if gpu := _known.get(_ALIASES.get(plain, plain)):
        return gpu
    names = ", ".join(known.name for known in _known.values())
    raise InputError("gpu", f"{name[:80]!r} is not a GPU that a worker has reported, nor one of: {names}")
