"""Queries and tuning straight on the database, with no server and no queue."""

import secrets
from collections.abc import Callable

import sqlalchemy as sa

from tilebook.service.db import origins, registry, store
from tilebook.service.jobs.schemas import JobRequest, JobResult, ProblemStatus
from tilebook.service.jobs.specs import make_spec
from tilebook.service.schemas import Query
from tilebook.service.worker.tuning import Bench, consolidated
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import Answer, resolve
from tilebook.tuner.books.results import Failure, Result
from tilebook.tuner.books.shipped import shipped_around
from tilebook.tuner.jobs.free_gpu import devices_of_type, first_free
from tilebook.tuner.ops import OPS
from tilebook.tuner.search.tuner import Tuner


def look_up(engine: sa.Engine, query: Query) -> Answer:
    with engine.connect() as connection:
        registry.register_gpus(connection)
        if query.op and query.op not in OPS:
            books: tuple[Book, ...] = (store.book_of_op(connection, query.op),)
            problem = query.problem(books)
        else:
            problem = query.problem()
            books = store.book_around(connection, problem), *shipped_around(problem)
        answer = resolve(problem, books, query.revision, query.policy)
        # These books hold only one shape, and the GPU may have run others.
        return answer._replace(note=None) if answer.note and store.has_results_of(connection, problem.gpu) else answer


class LocalJob:
    """Only its results are stored, so killing it leaves nothing to clean up."""

    def __init__(self, engine: sa.Engine, request: JobRequest) -> None:
        self.id = secrets.token_hex(8)
        """What its results can be withdrawn under."""
        self._engine = engine
        with engine.connect() as connection:
            registry.register_gpus(connection)
            self.spec = make_spec(request)
            reused = {} if request.force else store.current_ids(connection, self.spec.problems)
        self.to_time = [problem for problem in self.spec.problems if problem not in reused]
        self._statuses: dict[Problem, ProblemStatus] = dict.fromkeys(reused, "reused")
        self._reasons: dict[Problem, str] = {}
        self._devices = {gpu: devices_of_type(gpu) for gpu in dict.fromkeys(problem.gpu for problem in self.to_time)}

    def run(self, on_outcome: Callable[[], None]) -> None:
        def note(connection: sa.Connection, outcome: Result | Failure, result_id: int | None) -> None:
            if result_id is not None:
                origins.record(connection, self.id, "tune", [result_id])
            if isinstance(outcome, Failure):
                self._reasons[outcome.problem] = outcome.reason
            self._statuses[outcome.problem] = "failed" if isinstance(outcome, Failure) else "timed"
            on_outcome()

        for gpu, devices in self._devices.items():
            with first_free(devices) as device, Tuner(device) as tuner:
                bench, problems = Bench(tuner, self._engine), [each for each in self.to_time if each.gpu == gpu]
                bench.compile_ahead(problems)
                bench.tune(problems, note)
        if self.spec.for_model:
            changed = consolidated(self._engine, self._solved())
            with self._engine.begin() as connection:
                if ids := store.add_chosen(connection, changed):
                    origins.record(connection, self.id, "tune", ids.values())

    def results(self) -> list[JobResult]:
        """What has become of each problem, whether or not `run` came to its end."""
        with self._engine.connect() as connection:
            stored = {result.problem: vars(result) for result in store.current_results(connection, self._solved())}
        # Ctrl-C can land between noting a result and committing it.
        statuses = {key: status for key, status in self._statuses.items() if key in stored or status == "failed"}
        return [
            JobResult.model_validate(
                problem._asdict()
                | stored.get(problem, {})
                | {"status": statuses.get(problem, "pending"), "reason": self._reasons.get(problem)}
            )
            for problem in self.spec.problems
        ]

    def _solved(self) -> list[Problem]:
        return [problem for problem, status in self._statuses.items() if status != "failed"]
