"""An op's record without its code. A worker writes it down, and from it a web process makes keys and queues jobs."""

from collections.abc import Mapping
from typing import Any, NoReturn

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu, known_gpus
from tilebook.tuner.books.variants import VariantField
from tilebook.tuner.ops.record import Op, Space

_FLAGS = "uses_k", "grouped", "obeys_cap"


def outline_of(op: Op) -> dict[str, Any]:
    """Its spaces are a list, since their order counts."""
    spaces = [
        {
            "name": name,
            "revision": space.revision,
            "not_on": [gpu.name for gpu in known_gpus() if not space.runs_on(gpu)],
        }
        for name, space in op.spaces.items()
    ]
    flags = {name: getattr(op, name) for name in _FLAGS}
    return {"dtypes": op.dtypes, "grid": sorted(op.grid), "spaces": spaces, "variant": dict(op.variant), **flags}


def outlined(name: str, outline: Mapping[str, Any]) -> Op:
    """It passes every problem, and leaves the op's own `check` to the worker."""
    return Op(
        name=name,
        dtypes=tuple(outline["dtypes"]),
        grid=tuple(outline["grid"]),
        spaces={each["name"]: _Outlined(each["revision"], each["not_on"]) for each in outline["spaces"]},
        check=lambda problem: None,
        work=_needs_code,
        workload="",
        variant={field: VariantField(*limits) for field, limits in outline["variant"].items()},
        **{flag: outline[flag] for flag in _FLAGS},
    )


def _needs_code(*_: object) -> NoReturn:
    raise InputError("op", "this needs the op's code, which only the workers have")


class _Outlined(Space[Any]):
    fault = ranked = baseline = build = _needs_code  # type: ignore[assignment]

    def __init__(self, revision: str, not_on: list[str]) -> None:
        self._revision, self._not_on = revision, not_on

    @property
    def revision(self) -> str:
        return self._revision

    def runs_on(self, gpu: Gpu) -> bool:
        return gpu.name not in self._not_on
