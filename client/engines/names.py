"""Finds what a plug-in takes from an engine, and checks that it is still what the plug-in was written for."""

import importlib.metadata
import inspect
import pkgutil
from collections.abc import Collection, Mapping
from typing import Any

INPUT = "input"
"""In a table of `NEXT_READERS`, the input of a `forward`."""


class Name:
    """Something of an engine's, with its place in each supported release as `module:name`, the newest first.

    `takes` lists its parameters, with a `?` after those that only some releases have. `has` lists its attributes with
    spaces between them, and gives a method's parameters as in `apply(self,x)` where those matter.
    """

    def __init__(self, *places: str, takes: str | None = None, has: str = "") -> None:
        self.places, self._takes, self._members = places, takes, has.split()

    def get(self) -> Any:
        return self._find()[1]

    def path(self) -> str:
        return self._find()[0].replace(":", ".")

    def set(self, value: object) -> None:
        module, _, name = self._find()[0].partition(":")
        setattr(pkgutil.resolve_name(module), name, value)

    def missing(self) -> str | None:
        try:
            place, found = self._find()
        except ImportError as error:
            return str(error)
        if changed := _changed(place, found, self._takes):
            return changed
        for member in self._members:
            name, is_call, takes = member.removesuffix(")").partition("(")
            if not _has(found, name):
                return f"{place}.{name} has moved"
            if is_call and (changed := _changed(f"{place}.{name}", getattr(found, name), takes)):
                return changed
        return None

    def _find(self) -> tuple[str, Any]:
        errors = []
        for place in self.places:
            try:
                return place, pkgutil.resolve_name(place)
            except Exception as error:  # importing runs the engine's code, which may raise anything
                errors.append(error)
        raise ImportError(f"{self.places[0]} has moved or does not load ({errors[0]})")


class Tables:
    """All that a plug-in takes from an engine, with a table for each part and one, `core`, for what all need."""

    def __init__(self, engine: str, **tables: Mapping[str, Name]) -> None:
        self.engine, self._tables = engine, tables
        self.names = {key: name for table in tables.values() for key, name in table.items()}

    def get(self, key: str) -> Any:
        """Serves as a module's `__getattr__`."""
        if key not in self.names:
            raise AttributeError(f"the tables for {self.engine} have no {key!r}")
        return self.names[key].get()

    def missing(self, part: str) -> str | None:
        """Says what the engine lacks of all that the part uses, or gives None."""
        return next(filter(None, map(Name.missing, self._tables[part].values())), None)


def is_one_of(package: str, releases: Collection[str]) -> bool:
    return importlib.metadata.version(package).partition("+")[0] in releases


def _changed(place: str, function: Any, expected: str | None) -> str | None:
    if expected is None:
        return None
    if not callable(function):
        return f"{place} has changed: it is no longer a function"
    found = inspect.signature(function).parameters
    wanted = [name.rstrip("?") for name in expected.split(",") if not name.endswith("?") or name[:-1] in found]
    takes = ",".join(found)
    return None if takes == ",".join(wanted) else f"{place} has changed: it takes ({takes}), not ({expected})"


def _has(owner: Any, name: str) -> bool:
    """A class also has the fields that it declares, and the attributes that an `__init__` of its names."""
    for base in getattr(owner, "__mro__", ()):
        code = getattr(inspect.unwrap(base.__init__), "__code__", None)
        if name in inspect.get_annotations(base) or (code and name in code.co_names):
            return True
    return hasattr(owner, name)
