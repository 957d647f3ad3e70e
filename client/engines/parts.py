"""Loads a plug-in's parts one by one, so that each fails alone."""

import contextlib
import importlib
import inspect
import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tilebook.client.engines import plugin
from tilebook.client.engines.names import Tables
from tilebook.client.engines.report import Report


@dataclass
class Parts:
    """Each part is a module of `package`, and has a table of the names that it takes."""

    package: str
    tables: Tables
    log: logging.Logger
    layers: tuple[str, ...]
    """The parts that take layers."""
    others: tuple[str, ...]
    needs: Mapping[str, str]
    formats: Mapping[str, str] = field(default_factory=dict)
    """For a part, the module with more of its formats, which it can do without."""
    _errors: dict[str, str | None] = field(default_factory=dict)
    _failures: dict[str, str] = field(default_factory=dict)
    _told: set[str] = field(default_factory=set)

    def start(self) -> None:
        """Hands over to the plug-in's `start` module, unless the engine lacks what every part needs."""
        if unknown := sorted(plugin.skipped().difference(plugin.PARTS)):
            self.log.warning("Tilebook ignores %s in TILEBOOK_SKIP: its parts are %s", unknown, ", ".join(plugin.PARTS))
        for part in sorted(set(plugin.PARTS).difference(self.layers, self.others, ["autotune"])):
            plugin.require(part, f"the plug-in for {self.tables.engine} has no such part")
        plugin.share_autotune(self.log)
        if reason := self.tables.missing("core"):
            plugin.step_aside(self.log, reason)
        else:
            self.module("start").install()

    def module(self, part: str) -> Any:
        return importlib.import_module(f"{self.package}.{part}")

    def install(self, part: str) -> None:
        if not self.off_reason(part):
            self.module(part).install()
        self.tell_losses([part])

    def tell_losses(self, parts: Collection[str]) -> None:
        """Logs, once, each of these that is off though nobody asked for that."""
        for part in parts:
            if part not in self._told and not self.skip_reason(part) and (reason := self.off_reason(part)):
                plugin.lose(self.log, part, reason)
                self._told.add(part)

    def off_reason(self, part: str) -> str | None:
        """Why the part is not there in this process, or None if its module can be imported."""
        return self.skip_reason(part) or self.load_error(part) or self._failures.get(part)

    def shortfall(self, part: str) -> str | None:
        """Why the part would not load, or would load without some of its formats."""
        return self.load_error(part) or self.load_error(self.formats.get(part, part))

    def skip_reason(self, part: str) -> str | None:
        return plugin.skip_reason(part) or plugin.skip_reason(self.needs.get(part, part))

    def load_error(self, part: str) -> str | None:
        if part not in self._errors:
            self._errors[part] = self._load(part)
        return self._errors[part]

    @contextlib.contextmanager
    def guarded(self, part: str) -> Iterator[None]:
        """A loaded layer may lack an attribute that its class seemed to have. That costs the part, not the server."""
        try:
            yield
        except AttributeError as error:
            self._failures[part] = f"a layer of {self.tables.engine}'s has changed ({error})"

    def check_required(self, reports: Mapping[str, Report], pending: Collection[str] = ()) -> None:
        """Of a loaded model. A pending part takes its layers later, and checks itself then."""
        plugin.require(plugin.PLUGIN, _idle_reason(Report.of([reports["linears"], reports["experts"]])))
        for part in self.layers:
            if part not in pending:
                plugin.require(part, self.off_reason(part) or _idle_reason(reports[part]))

    def _load(self, part: str) -> str | None:
        needed, engine = self.needs.get(part), self.tables.engine
        if reason := self.tables.missing("core") or (needed and self.load_error(needed)) or self.tables.missing(part):
            return reason
        try:
            module = self.module(part)
        except Exception as error:  # it subclasses the engine's classes and registers ops with its functions
            return f"it does not load in this {engine} ({error!r})"
        for each in vars(module).values():
            if inspect.isabstract(each) and each.__module__ == module.__name__:
                return f"{engine} now wants {', '.join(sorted(each.__abstractmethods__))} of {each.__name__}"
        return None


def _idle_reason(report: Report) -> str | None:
    return None if report.taken else f"it takes no layer of this model, and leaves {report.left_text()}"
