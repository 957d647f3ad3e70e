"""The candidates behind a stored result. They are read on demand, as they are too many to keep in memory."""

import math

import sqlalchemy as sa

from tilebook.kernels.config import kernel_fields
from tilebook.service.db import origins
from tilebook.service.db.tables import result_trials, results
from tilebook.service.web.dashboard.schemas import Candidate, Candidates
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import OPS, space_of


def candidates_of(connection: sa.Connection, problem: Problem, revision: str | None) -> Candidates | None:
    """Those of the problem's newest result at the revision, or None if it has none."""
    space, key = space_of(problem) if problem.op in OPS else None, problem._asdict()
    if wanted := revision or (space and space.revision):
        key["revision"] = wanted
    query = (
        sa.select(results, result_trials.c.trials)
        .outerjoin_from(results, result_trials)
        .where(origins.counts(), *(results.c[name] == value for name, value in key.items()))
        .order_by(results.c.id.desc())
        .limit(1)
    )
    if (row := connection.execute(query).first()) is None:
        return None
    baseline = space and space.describe(space.baseline(problem), problem)
    trials = sorted(row.trials or (), key=lambda trial: trial.get("time_us") or math.inf)
    return Candidates(
        candidates=[
            Candidate(
                **trial, chosen=trial["config"] == row.config, baseline=kernel_fields(trial["config"]) == baseline
            )
            for trial in trials
        ],
        compiler=row.compiler,
        driver=row.driver,
        created_at=row.created_at,
    )
