"""The last field of a key, which holds whatever else an op needs: sorted `name=value` pairs with commas."""

import functools
import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from tilebook.kernels.errors import InputError

# Room for a Triton kernel with a hundred arguments, each with its value or dtype.
MAX_VARIANT_LENGTH = 2048
MAX_PAIRS = 128

_NAME = re.compile(r"[A-Za-z_][\w.]{0,63}", re.ASCII)
_VALUE = re.compile(r"[ -~]+")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")


class VariantField(NamedTuple):
    """A whole number that an op has in its variant."""

    least: int
    most: int
    default: int | None = None
    """None if every key has to give it."""


def variant_of(**values: object) -> str:
    """The text of a variant, such as `top_k=8,total=128`."""
    return ",".join(f"{name}={value}" for name, value in sorted(values.items()))


def pairs_of(text: str) -> dict[str, str]:
    """Takes the pairs in any order, and with spaces around names and values."""
    if len(text) > MAX_VARIANT_LENGTH or text.count(",") >= MAX_PAIRS:
        raise InputError("variant", f"may have {MAX_VARIANT_LENGTH:,} characters and {MAX_PAIRS} pairs at most")
    pairs = {}
    for pair in filter(str.strip, text.split(",")):
        name, _, value = map(str.strip, pair.partition("="))
        if not (_NAME.fullmatch(name) and _VALUE.fullmatch(value)):
            raise InputError("variant", f"must be name=value pairs in ASCII, with commas between them: {pair[:80]!r}")
        if name in pairs:
            raise InputError("variant", f"gives {name} twice")
        pairs[name] = value
    return pairs


def checked_variant(text: str, fields: Mapping[str, VariantField], op: str) -> str:
    """The one spelling of a variant of an op that has these fields, with their defaults filled in."""
    pairs = pairs_of(text)
    if unknown := pairs.keys() - fields.keys():
        raise InputError("variant", f"{op} takes {', '.join(fields) or 'none'}, not {min(unknown)}")
    needed = {name: pairs.get(name, "N") for name, field in fields.items() if field.default is None}
    if missing := [name for name in needed if name not in pairs]:
        raise InputError("variant", f"{op} needs {' and '.join(missing)}, as in {variant_of(**needed)}")
    values = {}
    for name, (least, most, default) in fields.items():
        value = pairs.get(name, str(default))
        if not (_WHOLE_NUMBER.fullmatch(value) and least <= int(value) <= most):
            raise InputError("variant", f"{name} must be a whole number from {least:,} to {most:,}, not {value[:80]!r}")
        values[name] = int(value)
    return variant_of(**values)


@functools.lru_cache(1024)
def numbers_of(checked: str) -> Mapping[str, int]:
    return MappingProxyType({name: int(value) for name, value in pairs_of(checked).items()})
