"""Checked access to a config's fields. A config may be any JSON at all, so nothing reads it but through here."""

import functools
import json
import re
from collections import ChainMap
from collections.abc import Mapping
from itertools import cycle, islice
from typing import Any, TypeVar

from tilebook.kernels.errors import InputError

# Far above any model's. They also bound the work that any config can cause.
MAX_WIDTH = 1 << 18
MAX_COUNT = 4096
MAX_LAYERS = 512
_MAX_FACTOR = 1 << 16
_MAX_MODULES = 200_000  # Kimi-K2 has about 70,000

_Choice = TypeVar("_Choice", bound=str | int)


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


def _check_modules(name: str, count: int) -> None:
    if count > _MAX_MODULES:
        raise unreadable(f"{name} may list {_MAX_MODULES:,} modules, and has {count:,}")


class Fields:
    """One object of a config. Methods take a field's spellings, use the first that is set, and treat null as unset."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        if len(values) > MAX_COUNT:
            raise unreadable(f"an object of over {MAX_COUNT:,} fields is no model's config; give its config.json")
        self._values: Mapping[str, Any] = {
            name: value for name, value in values.items() if isinstance(name, str) and value is not None
        }
        self.nulls = {name for name, value in values.items() if value is None}
        self._defaulted: set[str] = set()

    def with_defaults(self, defaults: Mapping[str, Any]) -> "Fields":
        fields = Fields({**defaults, **self._values})
        fields._defaulted = fields._values.keys() - self._values.keys()
        return fields

    def with_overrides(self, overrides: dict[str, Any]) -> "Fields":
        """A view, since each layer may need one."""
        view = Fields({})
        view._values = ChainMap(overrides, self._values)  # type: ignore[arg-type]  # nothing writes to it
        view._defaulted = self._defaulted - overrides.keys()
        return view

    def over(self, base: "Fields") -> "Fields":
        return base.with_overrides(dict(self._values))

    def find(self, *names: str) -> str | None:
        """The spelling that this config uses, or else that of a default."""
        return min((name for name in names if name in self._values), key=self._defaulted.__contains__, default=None)

    @functools.cached_property
    def switched_on(self) -> list[str]:
        """The fields that hold something other than zero, false or nothing."""
        return [name for name, value in self._values.items() if value]

    def is_on(self, *names: str) -> bool:
        return any(self._values.get(name) for name in names)

    def of_layer(self, name: str, layer: int) -> "Fields":
        """With the layer's entry in place of a list that has one for each layer."""
        return Fields(dict(zip([name], self._list(name)[layer:], strict=False)))

    def size(self, *names: str, least: int = 1, limit: int = MAX_WIDTH) -> int:
        """A whole number that must be there."""
        return self._number(self._needed(*names), least, limit)

    def sizes(self, name: str) -> list[int]:
        return [Fields({name: entry}).size(name) for entry in self._list(name)]

    def factor(self, name: str) -> float:
        value = self._values[self._needed(name)]
        if type(value) not in (int, float) or not 1 / _MAX_FACTOR <= value <= _MAX_FACTOR:
            raise self._wrong(name, f"a number from 1/{_MAX_FACTOR} to {_MAX_FACTOR}")
        return float(value)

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

    def needed_text(self, name: str) -> str:
        return self.text(self._needed(name)) or ""

    def texts(self, *names: str) -> list[str]:
        """All that these lists hold."""
        lists = {name: self._values.get(name, []) for name in names}
        for name, entries in lists.items():
            if not isinstance(entries, list | tuple) or not all(isinstance(entry, str) for entry in entries):
                raise self._wrong(name, "a list of strings")
            _check_modules(name, len(entries))
        return [entry for entries in lists.values() for entry in entries]

    def one_of(self, name: str, choices: tuple[_Choice, ...]) -> _Choice:
        """The first choice is the default."""
        if (value := self._values.get(name, choices[0])) not in choices:
            raise self._wrong(name, " or ".join(map(shown, choices)))
        return choices[choices.index(value)]

    def per_layer(self, name: str, choices: tuple[_Choice, ...], depth: int | None = None) -> list[_Choice]:
        """A list that gives each layer one of `choices`. Empty where there is none.

        A config may go on with its draft layers, or give only a period, so it is cut or repeated to `depth`.
        """
        entries = self._list(name)
        for entry in entries:
            if entry not in choices:
                known = ", ".join(map(shown, choices))
                raise unreadable(f"{name} has a layer of kind {shown(entry)}; plans cover only {known}")
        return [choices[choices.index(entry)] for entry in islice(cycle(entries), depth or len(entries))]

    def layer_indices(self, name: str) -> set[int]:
        if isinstance(text := self._values.get(name), str) and re.fullmatch(r"\d{1,4}(, ?\d{1,4})*", text.strip()):
            return set(map(int, text.split(",")))
        entries = self._list(name)
        if any(type(entry) is not int for entry in entries):
            raise unreadable(f"{name} must hold only layer numbers")
        return set(entries)

    def by_layer(self, name: str) -> dict[int, "Fields"]:
        """Objects in a list, or under their layers' numbers."""
        value = self._values.get(name)
        entries = value.items() if isinstance(value, Mapping) else enumerate(self._list(name))
        layers = {}
        for layer, entry in entries:
            if not (re.fullmatch(r"\d{1,3}", str(layer)) and isinstance(entry, Mapping)):
                raise unreadable(f"{name} must give an object for each of its layers, by their numbers")
            layers[int(layer)] = Fields(entry)
        return layers

    def length(self, name: str) -> int:
        return len(self._list(name))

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

    def sections(self, name: str) -> list["Fields"]:
        """One object, or a list of them."""
        entries = self._list(name) if self.is_list(name) else [self._values.get(name)]
        return list(filter(None, (Fields({name: entry}).section(name) for entry in entries)))

    def members(self, name: str) -> dict[str, "Fields"]:
        """An object of objects, which may have one for each of the model's modules."""
        value = self._values.get(name, {})
        if not isinstance(value, Mapping) or not all(isinstance(member, Mapping) for member in value.values()):
            raise self._wrong(name, "an object of objects")
        _check_modules(name, len(value))
        return {str(key): Fields(member) for key, member in value.items()}

    def _needed(self, *names: str) -> str:
        if (name := self.find(*names)) is None:
            raise unreadable(f"the config has no {' or '.join(names)}; add it, or give a transformer's config.json")
        return name

    def _number(self, name: str, least: int, limit: int) -> int:
        value = self._values[name]
        if type(value) is not int or not least <= value <= limit:  # `isinstance` would let true pass for 1
            raise self._wrong(name, f"one whole number from {least} to {limit:,}")
        return value

    def _list(self, name: str) -> list[Any]:
        if name not in self._values:
            return []
        if not self.is_list(name) or len(self._values[name]) > MAX_LAYERS:
            raise unreadable(f"{name} must be a list of at most {MAX_LAYERS:,} layers")
        return list(self._values[name])

    def _wrong(self, name: str, expected: str) -> InputError:
        return unreadable(f"{name} must be {expected}, not {shown(self._values[name])}")
