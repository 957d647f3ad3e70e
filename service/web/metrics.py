"""What Prometheus scrapes. Lookups are counted by each web process; the rest is the fleet's, read at each scrape."""

from collections import Counter as Tally
from collections.abc import Iterable, Iterator
from typing import get_args

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy.exc import SQLAlchemyError

from tilebook.service.db.mirror import Mirror
from tilebook.service.db.tables import gpus, job_problems, jobs, key_of
from tilebook.service.db.watch import Watch
from tilebook.service.jobs.schemas import Ending
from tilebook.service.web.dashboard.activity import worker_views
from tilebook.tuner.books.resolve import Source

# From one measured answer to the largest batch of predictions.
_LOOKUP_SECONDS = (25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 0.01, 0.025, 0.1, 0.25, 1, 2.5)


class Metrics:
    def __init__(self, engine: sa.Engine, mirror: Mirror, watch: Watch) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Fleet(engine, mirror, watch))
        answers = Counter("tilebook_lookups", "Answers given, singly or in batches.", ["source"], registry=registry)
        seconds = Histogram(
            "tilebook_lookup_seconds", "Time to answer.", ["route"], buckets=_LOOKUP_SECONDS, registry=registry
        )
        # Finding a label's series costs more than counting in it, so that is done once.
        self._answers = {source: answers.labels(source) for source in get_args(Source)}
        self._single, self._batch = seconds.labels("single"), seconds.labels("batch")

    def looked_up(self, source: Source, seconds: float) -> None:
        self._answers[source].inc()
        self._single.observe(seconds)

    def looked_up_batch(self, sources: Iterable[Source], seconds: float) -> None:
        for source, count in Tally(sources).items():
            self._answers[source].inc(count)
        self._batch.observe(seconds)


class _Fleet(Collector):
    def __init__(self, engine: sa.Engine, mirror: Mirror, watch: Watch) -> None:
        self._engine = engine
        self._mirror = mirror
        self._watch = watch

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("tilebook_results", "Stored results that are loaded.", self._mirror.result_count)
        stored: list[Metric] = []
        # An outage is when the other metrics matter most, so it must neither fail the scrape nor hold it up.
        if self._watch.can_read:
            try:
                with self._engine.connect() as connection:
                    stored = [_queue(connection), _workers(connection), _tuning(connection)]
            except SQLAlchemyError:
                stored = []
        is_up = bool(stored) and not self._watch.trouble
        yield GaugeMetricFamily("tilebook_database_up", "Whether the database can be read and written.", int(is_up))
        yield from stored


def _queue(connection: sa.Connection) -> Metric:
    metric = GaugeMetricFamily("tilebook_queued_problems", "Problems that open jobs wait for.", labels=["gpu"])
    open_jobs = sa.select(jobs.c.id).where(jobs.c.ending.is_(None))
    # Jobs share tasks, and what two of them want is timed once.
    pending = (
        sa.select(*key_of(job_problems))
        .where(job_problems.c.job_id.in_(open_jobs), job_problems.c.status == "pending")
        .distinct()
        .subquery()
    )
    counts = dict.fromkeys(connection.scalars(sa.select(gpus.c.name)), 0)
    counts.update(connection.execute(sa.select(pending.c.gpu, sa.func.count()).group_by(pending.c.gpu)).all())
    for gpu, count in counts.items():
        metric.add_metric([gpu], count)
    return metric


def _workers(connection: sa.Connection) -> Metric:
    metric = GaugeMetricFamily("tilebook_workers", "Workers.", labels=["gpu", "state"])
    for labels, count in Tally((worker.gpu, worker.state) for worker in worker_views(connection)).items():
        metric.add_metric(labels, count)
    return metric


def _tuning(connection: sa.Connection) -> Metric:
    metric = SummaryMetricFamily("tilebook_tuning_seconds", "From a job's first task to its end.", labels=["status"])
    started, finished = jobs.c.started_at, jobs.c.finished_at
    seconds: sa.ColumnElement[float] = (
        (sa.func.julianday(finished) - sa.func.julianday(started)) * 86_400
        if connection.dialect.name == "sqlite"
        else sa.cast(sa.extract("epoch", finished - started), sa.Double)
    )
    query = sa.select(jobs.c.ending, sa.func.count(), sa.func.sum(seconds)).group_by(jobs.c.ending)
    ended = connection.execute(query.where(started.is_not(None), finished.is_not(None)))
    totals = {ending: (count, total) for ending, count, total in ended}
    for ending in get_args(Ending):
        metric.add_metric([ending], *totals.get(ending, (0, 0.0)))
    return metric
