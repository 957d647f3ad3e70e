"""Shows how far tuning has come: a bar on a terminal, and now and then a line in a log."""

import time
from datetime import timedelta
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from tilebook.cli import output

_LOG_SECONDS = 10.0


class TuningProgress:
    def __init__(self, total: int) -> None:
        self._console = output.console(stderr=True)
        self._progress = Progress(
            TextColumn("Tuning"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("so far,"),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._task = self._progress.add_task("", total=total)
        self._logged_at = time.monotonic()
        self._message: str | None = None

    def __enter__(self) -> Self:
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._progress.disable:
            self._progress.stop()

    def advance(self) -> None:
        self._progress.advance(self._task)
        self._log()

    def show(self, finished: int, total: int, message: str | None) -> None:
        """A message is printed when it first appears, and stands in for progress lines while it lasts."""
        self._progress.update(self._task, completed=finished, total=total)
        if not message:
            self._log()
        elif message != self._message:
            self._console.print(f"Waiting: {message}")
        self._message = message

    def _log(self) -> None:
        if self._console.is_terminal or time.monotonic() - self._logged_at < _LOG_SECONDS:
            return
        self._logged_at = time.monotonic()
        [task] = self._progress.tasks
        left = f", about {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""
        self._console.print(f"Tuning: {task.completed:,.0f} of {task.total:,.0f}{left}")
