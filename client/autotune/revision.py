"""The revision of a user's kernel, from the objects in memory.

Triton's own hash moves with a kernel's line number, and its interpreter has none. `kernels.revisions` reads modules
as text, which shows neither a closure nor a choice that was made at import.
"""

import ast
import functools
import inspect
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import triton

from tilebook.client.autotune.naming import fields_of, spelling, text_of
from tilebook.client.autotune.nearest import KERNEL_DIGITS
from tilebook.kernels.errors import InputError
from tilebook.kernels.revisions import digest_of

COMPILER = f"Triton {triton.__version__}"


def revision_of(tuner: Any, arguments: dict[str, Any], raced: Sequence[Any] | None = None) -> str:
    """Covers the functions that a call or a config hands to the kernel too.

    `raced` are the configs that pruning has left. A winner is the best of those alone, so each such set has a revision.
    """
    values = [value for config in tuner.configs for value in config.kwargs.values()]
    values += [arguments.get(name) for name in tuner.keys]
    handed = {text for value in values if _is_jitted(value) for text in _describe(value, set())}
    configs = sorted(spelling(fields_of(config)) for config in tuner.configs)
    whole = digest_of("\0".join([COMPILER, _code_of(tuner), *configs, *sorted(handed)]))[:16]
    if raced is None or raced is tuner.configs or (left := {spelling(fields_of(each)) for each in raced}) == {*configs}:
        return whole
    return (whole[:KERNEL_DIGITS] + digest_of("\0".join([whole, *sorted(left)])))[:16]


@functools.lru_cache(1024)
def _code_of(tuner: Any) -> str:
    texts, kernel = [], tuner.fn
    while not inspect.isfunction(kernel.fn):
        for name, heuristic in getattr(kernel, "values", {}).items():
            texts.append(name)
            with suppress(OSError, TypeError):  # it has no source
                texts += inspect.getsource(heuristic).split()
        kernel = kernel.fn
    # The wrapper's type keeps the interpreter's times apart from a GPU's.
    return digest_of("\0".join([type(kernel).__name__, *texts, *_describe(kernel, set())]))


def _is_jitted(value: Any) -> bool:
    return inspect.isfunction(getattr(value, "fn", None))


def _is_tritons(value: Any) -> bool:
    """The version covers those."""
    module = value.__name__ if inspect.ismodule(value) else getattr(value, "fn", value).__module__
    return module.partition(".")[0] == "triton"


def _describe(value: Any, seen: set[int]) -> Iterator[str]:
    if type(value).__name__ == "constexpr":
        yield from _describe(value.value, seen)
    elif isinstance(value, tuple | list):
        for each in value:
            yield from _describe(each, seen)
    elif _is_jitted(value) and not _is_tritons(value):
        if id(value) not in seen:
            seen.add(id(value))
            yield from _describe_function(value, seen)
    elif inspect.ismodule(value):
        yield value.__name__
    else:
        with suppress(InputError):
            yield text_of(value)
        for member in getattr(value, "hash_attrs", ()):  # the methods of an aggregate
            yield from _describe(member, seen)


def _describe_function(jitted: Any, seen: set[int]) -> Iterator[str]:
    """Its code without comments, docstring or spacing, and then all that it names."""
    function = jitted.fn
    source = getattr(jitted, "src", None) or textwrap.dedent(inspect.getsource(function))
    tree: Any = ast.parse(source).body[0]
    tree.decorator_list = []
    if ast.get_docstring(tree) is not None:
        del tree.body[0]
    yield ast.unparse(tree)
    scope = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    for local in function.__code__.co_varnames:
        scope.pop(local, None)
    named = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute)}
    for first, *rest in sorted(name.split(".") for name in named):
        if first in scope and not (rest and inspect.ismodule(scope[first]) and _is_tritons(scope[first])):
            yield from _describe(functools.reduce(lambda at, name: getattr(at, name, None), rest, scope[first]), seen)
