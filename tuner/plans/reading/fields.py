"""Checked access to a config's fields. A config may be any JSON at all, so nothing reads it but through here."""

import json
from collections.abc import Mapping
from typing import Any

from tilebook.kernels.errors import InputError

# Far above any model's. They also bound the work that any config can cause.
MAX_WIDTH = 1 << 18
MAX_COUNT = 4096


def unreadable(reason: str) -> InputError:
    return InputError("model", reason)


def shown(value: object) -> str:
    """A value as a short piece of a one-line message."""
    if isinstance(value, str):
        return json.dumps(value[:60])
    if isinstance(value, int) and value.bit_length() > 64:
        return "a number that long"
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    return "an object" if isinstance(value, Mapping) else f"a {type(value).__name__}"


class Fields:
    """One object of a config. Methods take a field's spellings, use the first that is set, and treat null as unset."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        if len(values) > MAX_COUNT:
            raise unreadable(f"an object of over {MAX_COUNT:,} fields is no model's config; give its config.json")
        self._values = {name: value for name, value in values.items() if isinstance(name, str) and value is not None}

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Fields":
        return Fields({**defaults, **self._values})

    def find(self, *names: str) -> str | None:
        """The spelling that this config uses."""
        return next((name for name in names if name in self._values), None)

    def switched_on(self) -> list[str]:
        """The fields that hold something other than zero, false or nothing."""
        return [name for name, value in self._values.items() if value]

    def size(self, *names: str, limit: int = MAX_WIDTH) -> int:
        """A whole number that must be there, and be at least 1."""
        if (name := self.find(*names)) is None:
            raise unreadable(f"the config has no {' or '.join(names)}; add it, or give a transformer's config.json")
        return self._number(name, 1, limit)

    def optional_size(self, *names: str, limit: int = MAX_WIDTH) -> int:
        """A whole number, or 0 where there is none. Configs switch a part off with either 0 or null."""
        name = self.find(*names)
        return 0 if name is None else self._number(name, 0, limit)

    def flag(self, *names: str) -> bool | None:
        if (name := self.find(*names)) is None:
            return None
        if self._values[name] not in (True, False):
            raise self._wrong(name, "true or false")
        return bool(self._values[name])

    def text(self, *names: str) -> str | None:
        if (name := self.find(*names)) is None:
            return None
        if not isinstance(value := self._values[name], str):
            raise self._wrong(name, "a string")
        return value

    def per_layer(self, name: str, choices: tuple[str | int, ...]) -> list[str | int]:
        """A list that gives each layer one of `choices`. Empty where there is none."""
        entries = self._list(name)
        for entry in entries:
            if entry not in choices:
                known = ", ".join(map(shown, choices))
                raise unreadable(f"{name} has a layer of kind {shown(entry)}; plans cover only {known}")
        return entries

    def layer_indices(self, name: str) -> set[int]:
        entries = self._list(name)
        if any(type(entry) is not int for entry in entries):
            raise unreadable(f"{name} must hold only layer numbers")
        return set(entries)

    def last_layer(self, name: str) -> int | None:
        """The layer that a range ends with, or None where it runs to the end, which configs write as -1."""
        layer = self._number(name, -1, MAX_COUNT) if name in self._values else -1
        return None if layer == -1 else layer

    def is_list(self, name: str) -> bool:
        return isinstance(self._values.get(name), list | tuple)

    def section(self, *names: str) -> "Fields | None":
        if (name := self.find(*names)) is None:
            return None
        if not isinstance(value := self._values[name], Mapping):
            raise self._wrong(name, "an object")
        return Fields(value)

    def _number(self, name: str, least: int, limit: int) -> int:
        value = self._values[name]
        if type(value) is not int or not least <= value <= limit:  # `isinstance` would let true pass for 1
            raise self._wrong(name, f"one whole number from {least} to {limit:,}")
        return value

    def _list(self, name: str) -> list[Any]:
        if name not in self._values:
            return []
        if not self.is_list(name) or len(self._values[name]) > MAX_COUNT:
            raise unreadable(f"{name} must be a list of at most {MAX_COUNT:,} layers")
        return list(self._values[name])

    def _wrong(self, name: str, expected: str) -> InputError:
        return unreadable(f"{name} must be {expected}, not {shown(self._values[name])}")
