"""A kernel's name, key and configs, spelt so that every process spells them alike and a book can hold them."""

import enum
import json
import keyword
import math
import numbers
import string
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from tilebook.kernels.config import Fields
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.revisions import digest_of
from tilebook.tuner.books.bookfile import checked_config
from tilebook.tuner.books.keys import autotune_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import variant_of

_MAX_TEXT = 120
_UNESCAPED = string.punctuation.translate(str.maketrans("", "", ",%")) + " "


def name_of(function: Any) -> str:
    # A process that multiprocessing has spawned knows the main script by another name.
    module = "__main__" if function.__module__ == "__mp_main__" else function.__module__
    return quote(f"{module}.{function.__qualname__}", safe="<>")


def problem_of(tuner: Any, arguments: Mapping[str, Any], gpu: Gpu) -> Problem:
    """Holds what Triton's own key does: the values of the arguments in `key`, and the dtype of each that has one."""
    pairs = {name: text_of(arguments[name]) for name in tuner.keys if name in arguments}
    for name, value in arguments.items():
        if hasattr(value, "dtype"):
            pairs[f"{name}.dtype" if name in pairs else name] = str(value.dtype)
    variant = variant_of(**{_ascii(name): _short(quote(text, safe=_UNESCAPED)) for name, text in pairs.items()})
    return autotune_problem(name_of(tuner.base_fn), variant, gpu)


def fields_of(config: Any) -> Fields:
    fields = {_ascii(name): _scalar(value) for name, value in config.all_kwargs().items()}
    if config.pre_hook:
        fields["pre_hook"] = _short(getattr(config.pre_hook, "__qualname__", type(config.pre_hook).__name__))
    return checked_config(fields)


def spelling(fields: Fields) -> str:
    """Equal for equal configs alone. As values, 1, 1.0 and True would be equal too."""
    return json.dumps(fields, sort_keys=True)


def text_of(value: Any) -> str:
    """Raises `InputError` for a value that means nothing to another process."""
    match value:
        case enum.Enum():
            return f"{type(value).__name__}.{value.name}"
        case str():
            return value if value.isidentifier() and not keyword.iskeyword(value) else repr(value)
        case None | numbers.Number():
            return str(value)
        case tuple() | list():
            return f"({' '.join(map(text_of, value))})"
        case set() | frozenset():
            return f"{{{' '.join(sorted(map(text_of, value)))}}}"
    if type(value).__name__ == "constexpr":
        return text_of(value.value)
    if hasattr(function := getattr(value, "fn", value), "__qualname__"):
        return name_of(function)
    if hasattr(value, "data_ptr") or " at 0x" in (text := str(value)):
        raise InputError("key", f"a {type(value).__name__} has no value that is the same in another process")
    return text


def _scalar(value: Any) -> Any:
    if value is None or type(value) is bool or (type(value) is int and value.bit_length() < 64):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    return _short(value if type(value) is str and value.isprintable() else text_of(value))


def _short(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else f"{text[: _MAX_TEXT - 17]}#{digest_of(text)[:16]}"


def _ascii(name: str) -> str:
    return quote(name).replace("%", "_")
