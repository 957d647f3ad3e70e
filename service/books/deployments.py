"""The models that engines report as they start. What the books lack of one is tuned as one job, like misses."""

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from tilebook.kernels.errors import InputError
from tilebook.service import limits
from tilebook.service.books.misses import is_measured
from tilebook.service.books.schemas import Deployment, DeploymentPlan, DeploymentReport, ReportedLayer
from tilebook.service.db.database import count_rows, insert_into, writing
from tilebook.service.db.mirror import Mirror
from tilebook.service.db.tables import deployments, job_problems, jobs
from tilebook.service.errors import NotFoundError, QueueFullError
from tilebook.service.jobs.board import JobBoard
from tilebook.service.jobs.dispatch import queued_problems
from tilebook.service.jobs.fleet import own_kernels
from tilebook.service.jobs.schemas import PlanLayer
from tilebook.service.jobs.specs import JobSpec
from tilebook.tuner.books.keys import CHOICES, gpu_of
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.jobs.request import default_problems

_FORGOTTEN_AFTER = timedelta(days=30)
_LAYER_NUMBER = re.compile(r"(?<=\.)\d+(?=\.)")
_KEY_FIELDS = tuple(name for name in ("n", "k", *CHOICES) if name != "gpu")
_IS_WAITING = deployments.c.tried_kernels.is_(None)
_HAS_OPEN_JOB = sa.exists().where(jobs.c.id == deployments.c.job_id, jobs.c.ending.is_(None))

_Layer = dict[str, Any]
_Key = tuple[Any, ...]


class Deployments:
    def __init__(self, engine: sa.Engine, mirror: Mirror, board: JobBoard, *, tune: bool) -> None:
        self._engine = engine
        self._mirror = mirror
        self._board = board
        self._tune = tune
        self._kernels = _digest(own_kernels())

    def report(self, report: DeploymentReport) -> Deployment:
        """The same report again, as from each rank of a server, only marks the deployment as seen."""
        gpu, now = gpu_of(report.gpu).name, datetime.now(UTC)
        layers = _merged(report.layers)
        lacks_results = bool(self._missing_of(_problems(layers, gpu)))
        row: dict[str, Any] = {"name": report.name, "engine": report.engine, "gpu": gpu}
        row |= {"id": _digest([row, sorted(map(_digest, layers))]), "layers": layers, "created_at": now, "seen_at": now}
        with writing(self._engine) as connection:
            own = deployments.c.id == row["id"]
            if lacks_results and not count_rows(connection, deployments, own):
                _check_room(connection, gpu)
            insert = insert_into(connection, deployments).values(row)
            connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"seen_at": now}))
            # Under other kernels it is due again, once its last job has ended.
            outdated = deployments.update().where(own, ~_HAS_OPEN_JOB, deployments.c.tried_kernels != self._kernels)
            connection.execute(outdated.values(tried_kernels=None))
            self._forget(connection, now)
        self._queue(own)
        return self.deployment(row["id"])

    def sweep(self) -> None:
        """Once a GPU type has tuned the deployments in its queue, fills that with those that have waited longest."""
        waiting = sa.select(deployments.c.gpu).where(_IS_WAITING).distinct()
        with self._engine.connect() as connection:
            gpus = [gpu for gpu in connection.scalars(waiting).all() if self._tune and not _pending(connection, gpu)]
        for gpu in gpus:
            while self._queue(deployments.c.gpu == gpu):
                pass

    def newest(self, count: int, offset: int = 0) -> list[Deployment]:
        query = sa.select(*(column for column in deployments.c if column.name != "layers")).limit(count).offset(offset)
        with self._engine.connect() as connection:
            rows = connection.execute(query.order_by(deployments.c.seen_at.desc(), deployments.c.id)).mappings().all()
        return [self._described(row) for row in rows]

    def total(self) -> int:
        with self._engine.connect() as connection:
            return count_rows(connection, deployments)

    def deployment(self, deployment_id: str) -> Deployment:
        return self._described(self._find(deployment_id))

    def plan(self, deployment_id: str) -> DeploymentPlan:
        row = self._find(deployment_id)
        problems = _problems(row["layers"], row["gpu"])
        counts: dict[_Key, _Layer] = {
            key: {"problems": len(each), "tuned": len(each) - len(self._missing(each))}
            for key, each in problems.items()
            if isinstance(each, list)
        }
        layers = [PlanLayer(**_shown(layer, problems), **counts.get(_key_of(layer), {})) for layer in row["layers"]]
        return DeploymentPlan(**self._described(row).model_dump(), layers=layers)

    def _find(self, deployment_id: str) -> sa.RowMapping:
        with self._engine.connect() as connection:
            row = connection.execute(deployments.select().where(deployments.c.id == deployment_id)).mappings().first()
        if row is None:
            raise NotFoundError("deployment", deployment_id)
        return row

    def _described(self, row: sa.RowMapping) -> Deployment:
        job = self._board.job(row["job_id"]) if row["job_id"] else None
        fields = {name: row[name] for name in ("id", "name", "engine", "gpu", "created_at", "seen_at")}
        return Deployment(**fields, job=job, waiting=row["tried_kernels"] is None)

    def _missing(self, problems: list[Problem]) -> list[Problem]:
        return [problem for problem in problems if not is_measured(self._mirror, problem)]

    def _missing_of(self, problems: Mapping[_Key, list[Problem] | str]) -> list[Problem]:
        lists = [each for each in problems.values() if isinstance(each, list)]
        return self._missing(list(dict.fromkeys(problem for each in lists for problem in each)))

    def _queue(self, which: sa.ColumnElement[bool]) -> bool:
        """Queues the one of these that has waited longest. False if none waits, or if it has to go on waiting."""
        with self._engine.connect() as connection:
            query = deployments.select().where(which, _IS_WAITING).order_by(deployments.c.created_at).limit(1)
            row = connection.execute(query).mappings().first()
        if row is None:
            return False
        problems = _problems(row["layers"], row["gpu"])
        if (missing := self._missing_of(problems)) and not self._tune:
            return False
        try:
            with writing(self._engine) as connection:
                if missing and _pending(connection, row["gpu"]) + len(missing) > limits.MAX_MISSES:
                    return False
                own = deployments.update().where(deployments.c.id == row["id"])
                # Another rank's report may have queued it meanwhile.
                if connection.execute(own.where(_IS_WAITING).values(tried_kernels=self._kernels)).rowcount and missing:
                    layers = [_shown(layer, problems) for layer in row["layers"]]
                    spec = JobSpec(
                        missing, force=False, for_model=True, name=row["name"], priority="idle", layers=layers
                    )
                    connection.execute(own.values(job_id=self._board.add(connection, spec, {})))
        except QueueFullError:
            return False
        return True

    def _forget(self, connection: sa.Connection, now: datetime) -> None:
        """Never one that is yet to be tuned, unless it is old and this process would not have tuned it."""
        settled, old = ~_IS_WAITING & ~_HAS_OPEN_JOB, deployments.c.seen_at < now - _FORGOTTEN_AFTER
        latest = sa.select(deployments.c.id).where(settled).order_by(deployments.c.seen_at.desc()).correlate(None)
        surplus = deployments.c.id.in_(latest.offset(limits.MAX_DEPLOYMENTS))
        connection.execute(deployments.delete().where(surplus | (old & settled if self._tune else old)))


def _merged(reported: list[ReportedLayer]) -> list[_Layer]:
    """Like layers of a stack become one, with a star for their number, and their count as its `calls`."""
    layers: dict[_Key, _Layer] = {}
    for each in reported:
        layer = {name: value for name, value in vars(each).items() if value is not None}
        if each.name:
            layer["name"] = _LAYER_NUMBER.sub("*", each.name)
        merged = layers.setdefault(tuple(layer.items()), layer)
        if each.name:
            merged["calls"] = merged.get("calls", 0) + 1
    if len(layers) > limits.MAX_DEPLOYMENT_LAYERS:
        raise InputError("layers", f"at most {limits.MAX_DEPLOYMENT_LAYERS:,} may differ, and {len(layers):,} do")
    return list(layers.values())


def _problems(layers: list[_Layer], gpu: str) -> dict[_Key, list[Problem] | str]:
    """Those of each kind of layer, or why there are none. A plug-in may have ops that the service lacks."""
    found: dict[_Key, list[Problem] | str] = {}
    total = 0
    for layer in layers:
        if "op" not in layer or (key := _key_of(layer)) in found:
            continue
        try:
            found[key] = default_problems(
                dict(zip(_KEY_FIELDS, key, strict=True)) | {"n": layer.get("n", 0), "gpu": gpu}
            )
            total += len(found[key])
        except InputError as error:
            found[key] = f"the service cannot tune it: {error}"
        if total > limits.MAX_MISSES:
            raise InputError("layers", f"they make over {limits.MAX_MISSES:,} problems; tune them as a shapes file")
    return found


def _shown(layer: _Layer, problems: Mapping[_Key, list[Problem] | str]) -> _Layer:
    """With its key's defaults filled in, or with the reason why it has no key."""
    own = problems.get(_key_of(layer), layer.get("reason"))
    fields = layer | (own[0]._asdict() if isinstance(own, list) else {"op": None, "reason": own})
    return {name: value for name, value in fields.items() if name in PlanLayer.model_fields}


def _key_of(layer: Mapping[str, Any]) -> _Key:
    return tuple(layer.get(name) for name in _KEY_FIELDS)


def _pending(connection: sa.Connection, gpu: str) -> int:
    """The problems that the read token has queued."""
    reported = sa.select(jobs.c.id).where(jobs.c.ending.is_(None), jobs.c.priority == "idle", jobs.c.for_model)
    return queued_problems(connection, job_problems.c.gpu == gpu, job_problems.c.job_id.in_(reported))


def _check_room(connection: sa.Connection, gpu: str) -> None:
    untuned = count_rows(connection, deployments, deployments.c.gpu == gpu, _IS_WAITING | _HAS_OPEN_JOB)
    if untuned >= limits.MAX_DEPLOYMENTS:
        raise QueueFullError(
            f"{untuned:,} deployments are yet to be tuned on {gpu}, which is the limit; "
            "see that a worker with that GPU runs and that TILEBOOK_TUNE_MISSES is not 0, and report again later"
        )


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
