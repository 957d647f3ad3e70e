"""What every kernel's config has in common."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

from tilebook.kernels.errors import InputError

Fields = Mapping[str, Any]
"""A config as JSON holds it."""

INSTEAD = "instead"
"""A stored config has this field if it has raced its op's alternative. It names that if it was faster, or is empty."""


def kernel_fields(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if name != INSTEAD}


@dataclass(frozen=True)
class Config:
    """The compile-time choices of one kernel. Shapes are never among them."""

    DERIVED: ClassVar[frozenset[str]] = frozenset()
    """Fields that an answer shows beside the config's own."""

    def fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        """Checks names and types, so that nothing else from a book or a request can reach a compiler."""
        types = {field.name: field.type for field in dataclasses.fields(cls)}
        own = {name: value for name, value in kernel_fields(fields).items() if name not in cls.DERIVED}
        for name, value in own.items():
            if type(value) is not types.get(name):
                raise InputError("config", f"this kernel has no field {name!r} that takes {value!r}")
        try:
            return cast(Self, _shared(cls(**own)))
        except TypeError as error:
            raise InputError("config", str(error)) from error


@functools.lru_cache(4096)
def _shared(config: Config) -> Config:
    """Equal configs as one object, so that what a config caches about itself is worked out once."""
    return config
