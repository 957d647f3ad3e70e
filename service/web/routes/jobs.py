"""Tuning jobs. These routes wait for the database, so they run in threads."""

from typing import Annotated

from fastapi import APIRouter, Header, Response

from tilebook.service import limits
from tilebook.service.db.mirror import Mirror
from tilebook.service.jobs.board import JobBoard
from tilebook.service.jobs.schemas import Job, JobRequest, JobResult, PlanLayer
from tilebook.service.jobs.specs import JobSpec, make_spec
from tilebook.service.schemas import Output, Page
from tilebook.service.web.routes.routers import QUEUE_FULL, Id, Limit, Offset, guarded_router, refusals

_NOT_FOUND = refusals("There is no such job")

IdempotencyKey = Annotated[
    str,
    Header(
        alias="Idempotency-Key",
        max_length=limits.MAX_TEXT,
        description="Any text. Repeating a request with the same key returns the first job, and queues nothing.",
    ),
]


class Jobs(Page):
    jobs: list[Job]
    """Newest first."""


class JobResults(Output):
    results: list[JobResult]


class JobPlan(Output):
    layers: list[PlanLayer]


def job_routes(board: JobBoard, mirror: Mirror) -> APIRouter:
    router = guarded_router("jobs")

    def served(job: Job) -> Job:
        """Whoever is told that a job has ended can look up its results at once."""
        if job.finished_at:
            mirror.refresh()
        return job

    def queued(spec: JobSpec, key: str, response: Response) -> Job:
        job = board.submit(spec, key)
        response.headers["Location"] = f"/v1/jobs/{job.id}"
        return served(job)

    @router.post("/v1/jobs", status_code=202, responses=QUEUE_FULL)
    def submit_job(request: JobRequest, response: Response, key: IdempotencyKey = "") -> Job:
        """Queues the tuning of some shapes, or of a whole model."""
        mirror.refresh()  # a worker that has just joined may have brought the op
        return queued(make_spec(request), key, response)

    @router.post("/v1/jobs/{id}/again", status_code=202, responses=_NOT_FOUND | QUEUE_FULL)
    def submit_again(job_id: Id, response: Response, key: IdempotencyKey = "") -> Job:
        """Queues a new job for the same problems, as after a failure or a change of the kernels."""
        return queued(board.spec_of(job_id), key, response)

    @router.get("/v1/jobs")
    def list_jobs(limit: Limit = 50, offset: Offset = 0) -> Jobs:
        """Lists the jobs, newest first."""
        return Jobs(jobs=board.newest(limit, offset), total=board.total())

    @router.get("/v1/jobs/{id}", responses=_NOT_FOUND)
    def job_status(job_id: Id) -> Job:
        """A job's status and progress. It is cheap enough to poll."""
        return served(board.job(job_id))

    @router.get("/v1/jobs/{id}/results", responses=_NOT_FOUND)
    def job_results(job_id: Id) -> JobResults:
        """The status of each of a job's problems, with its config and time or why it failed."""
        return JobResults(results=board.results(job_id))

    @router.get("/v1/jobs/{id}/plan", responses=_NOT_FOUND)
    def job_plan(job_id: Id) -> JobPlan:
        """The job's layers by name, with those that we leave, and how far each has come."""
        return JobPlan(layers=board.plan(job_id))

    @router.delete("/v1/jobs/{id}", responses=_NOT_FOUND)
    def cancel_job(job_id: Id) -> Job:
        """Stops a job and keeps its finished results. A job that has ended stays as it is."""
        return served(board.cancel(job_id))

    return router
