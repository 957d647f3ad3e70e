"""Matches a layer's modules against a list in a quantization config, in the way that vLLM reads that list."""

import fnmatch
import math
import re
import time
from collections.abc import Iterable
from typing import NamedTuple

import regex

from tilebook.tuner.plans.reading.fields import shown, unreadable
from tilebook.tuner.plans.reading.naming import Naming

_REGEX = "re:"
_IN_EXPERTS = re.compile(r"(?<=\.experts)\..*")

# A config may come from anyone who can submit a job. These bound the time and the memory that its patterns take.
_MAX_PATTERN_CHARACTERS = 100_000
_MAX_REPEATS = 1000
_MAX_SECONDS = 10


class Syntax(NamedTuple):
    """What a list's entries may be, besides a module's whole name."""

    expressions: bool = False
    """After `re:`, matched from the start of the name."""
    wildcards: bool = False
    substrings: bool = False
    whole_words: bool = False
    """Of a substring."""
    expert_parts: tuple[str, ...] = ()
    """The names within a layer of experts that are looked up. Without any, the name of each part stands for it."""


class Budget:
    """What all the lists of one config may still take."""

    def __init__(self) -> None:
        self.characters = _MAX_PATTERN_CHARACTERS
        self.seconds: float = _MAX_SECONDS


class Names:
    def __init__(self, entries: Iterable[str], syntax: Syntax, naming: Naming, budget: Budget) -> None:
        self._syntax, self._naming, self._budget = syntax, naming, budget
        self._exact: set[str] = set()
        self._substrings: set[str] = set()
        patterns = []
        for entry in dict.fromkeys(entries):
            if syntax.expressions and entry.startswith(_REGEX):
                patterns.append(self._checked(entry).removeprefix(_REGEX))
            elif syntax.wildcards and "*" in entry:
                ends = ("", ".*") if syntax.whole_words else ("",)
                patterns += (fnmatch.translate(self._checked(entry + end)) for end in ends)
            else:
                self._exact.add(entry if syntax.expert_parts else _IN_EXPERTS.sub("", entry))
                if syntax.substrings:
                    self._substrings.add(f".{entry}." if syntax.whole_words else entry)
        self._pattern, self._lengths = _any_of(patterns), set(map(len, self._substrings))
        self._spelled: dict[tuple[str, ...], list[str]] = {}

    def match(self, layer: int, modules: tuple[str, ...], *, routed: bool) -> bool:
        """A merged weight is named if any of its parts is, since vLLM refuses a list that names only some."""
        if routed and self._syntax.expert_parts:
            modules = tuple(f"{module}.{part}" for module in modules for part in self._syntax.expert_parts)
        if modules not in self._spelled:
            self._spelled[modules] = self._naming.spell(modules)
        paths = (path + name for path in self._naming.layer_paths(layer) for name in self._spelled[modules])
        deadline = time.monotonic() + self._budget.seconds
        try:
            return any(self._names(path, timeout=deadline - time.monotonic()) for path in paths)
        except (TimeoutError, MemoryError):
            raise unreadable("the patterns in its quantization_config take too long to match") from None
        finally:
            self._budget.seconds = deadline - time.monotonic()

    def _names(self, path: str, timeout: float) -> bool:
        if timeout <= 0:
            raise TimeoutError
        if path in self._exact or (self._pattern and self._pattern.match(path, timeout=timeout)):
            return True
        # A list may be far longer than a name has substrings.
        dotted = f".{path}."
        lengths = self._lengths.intersection(range(len(dotted) + 1))
        return any(dotted[i : i + n] in self._substrings for n in lengths for i in range(len(dotted) - n + 1))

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


def _any_of(patterns: list[str]) -> "regex.Pattern[str] | None":
    try:
        return regex.compile("|".join(f"(?:{each})" for each in patterns), cache_pattern=False) if patterns else None
    except Exception as error:  # its parser also raises RecursionError, KeyError and others
        raise unreadable(
            f"a pattern in its quantization_config is no regular expression: {shown(str(error))}"
        ) from None
