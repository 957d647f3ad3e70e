"""Matches a layer's modules against the lists in a quantisation config: names, wildcards and regular expressions."""

import fnmatch
import functools
import itertools
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterable

import regex

from tilebook.tuner.plans.reading.fields import shown, unreadable

# Checkpoints put their text model's layers under any of these.
_ROOTS = ("model.", "model.language_model.", "language_model.model.", "backbone.", "")
_ROOT = re.compile(r"\A(?:(?:model|language_model|llm|thinker|backbone|transformer)\.)+(?:h\.)?")
_IN_LAYER = re.compile(r"layers\.(\d{1,4})(?:\.(.*))?")
_REGEX = "re:"
_NUMBERS = re.compile(r"[\d\[]|\\[dw]")

# A config may come from anyone who can submit a job. These bound the time and the memory that its patterns take.
_MAX_PATTERN_CHARACTERS = 100_000
_MAX_REPEATS = 1000
_MAX_SECONDS = 10


class Budget:
    """What all the lists of one config may still take."""

    def __init__(self) -> None:
        self.characters = _MAX_PATTERN_CHARACTERS
        self.seconds: float = _MAX_SECONDS


class Names:
    """An entry stands for the modules that it names and all within them."""

    def __init__(self, entries: Iterable[str], budget: Budget) -> None:
        self._budget = budget
        self._plain: defaultdict[int | None, set[str]] = defaultdict(set)  # by layer, with None for every layer
        wildcards, expressions = [], []
        for entry in dict.fromkeys(entries):
            if entry.startswith(_REGEX):
                expressions.append(self._checked(entry).removeprefix(_REGEX))
            elif "*" in entry:
                wildcards.append(fnmatch.translate(_unrooted(self._checked(entry))).removesuffix(r"\Z") + r"(\.|\Z)")
            elif in_layer := _IN_LAYER.fullmatch(_unrooted(entry)):
                self._plain[int(in_layer[1])].add(in_layer[2] or "")
            else:
                self._plain[None].add(entry.strip("."))
        self._wildcards, self._expressions = _any_of(wildcards), _any_of(expressions)
        self._tell_layers_apart = any(_NUMBERS.search(each) for each in (*wildcards, *expressions))
        self._matched: dict[tuple[int, tuple[str, ...]], bool] = {}

    def match(self, layer: int, modules: tuple[str, ...]) -> bool:
        holders, pieces = _pieces(modules)
        if holders & self._plain[layer] or pieces & self._plain[None]:
            return True
        layer *= self._tell_layers_apart
        if (layer, modules) not in self._matched:
            paths = [f"layers.{layer}.{module}" for module in modules]
            patterns = (self._wildcards, ("", "model.")), (self._expressions, _ROOTS)
            self._matched[layer, modules] = any(self._any_match(each, roots, paths) for each, roots in patterns)
        return self._matched[layer, modules]

    def _any_match(self, pattern: "regex.Pattern[str] | None", roots: Iterable[str], paths: list[str]) -> bool:
        if pattern is None:
            return False
        deadline = time.monotonic() + self._budget.seconds
        try:
            for root, path in itertools.product(roots, paths):
                if (timeout := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if pattern.match(root + path, timeout=timeout):
                    return True
        except (TimeoutError, MemoryError):
            raise unreadable("the patterns in its quantization_config take too long to match") from None
        finally:
            self._budget.seconds = deadline - time.monotonic()
        return False

    def _checked(self, pattern: str) -> str:
        self._budget.characters -= len(pattern)
        if self._budget.characters < 0:
            raise unreadable(f"its quantization_config has over {_MAX_PATTERN_CHARACTERS:,} characters of patterns")
        # Compiling unrolls counted repeats, and verbose mode could hide their counts.
        counts = [int(count[:9]) or 1 for count in re.findall(r"\{0*(\d+)", pattern)]
        if math.prod(counts) > _MAX_REPEATS or re.search(r"\(\?[\w-]*x", pattern):
            raise unreadable(f"the pattern {shown(pattern)} in its quantization_config is too involved")
        self._budget.characters -= len(pattern) * (math.prod(counts) - 1)
        return pattern


@functools.cache
def _pieces(modules: tuple[str, ...]) -> tuple[set[str], set[str]]:
    """The names of all that holds these modules within a layer, and every run of whole words in their names."""
    paths = [module.split(".") for module in modules]
    holders = {".".join(words[:end]) for words in paths for end in range(len(words) + 1)}
    return holders, {
        holder.split(".", start)[-1] for holder in holders if holder for start in range(len(holder.split(".")))
    }


def _unrooted(name: str) -> str:
    return _ROOT.sub(lambda root: "layers." if root[0].endswith(".h.") else "", name)


def _any_of(patterns: list[str]) -> "regex.Pattern[str] | None":
    try:
        return regex.compile("|".join(f"(?:{each})" for each in patterns), cache_pattern=False) if patterns else None
    except Exception as error:  # its parser also raises RecursionError, KeyError and others
        raise unreadable(
            f"a pattern in its quantization_config is no regular expression: {shown(str(error))}"
        ) from None
