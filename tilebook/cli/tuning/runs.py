"""The ways to run the request of `tilebook tune`. A request is the body of `POST /v1/jobs`."""

from dataclasses import asdict
from typing import Any

from tilebook.cli import output
from tilebook.cli.backend import database_url
from tilebook.cli.tuning.progress import TuningProgress
from tilebook.cli.tuning.report import Report
from tilebook.client.remote.http import Client
from tilebook.client.remote.replies import JobResult


def submit_only(request: dict[str, Any], *, as_json: bool) -> None:
    with Client() as client:
        job = client.submit(**request)
    _tell_what_is_left_out(job.skipped)
    if job.message:
        output.tell(f"Waiting: {job.message}")
    if as_json:
        output.print_json(asdict(job))
    else:
        print(job.id)


def run_on_service(request: dict[str, Any]) -> Report:
    with Client() as client:
        job = submitted = client.submit(**request)
        try:
            _tell_what_is_left_out(job.skipped)
            output.tell(f"Job {job.id}: {_size_text(job.total, job.total - job.reused)}")
            with TuningProgress(job.total - job.reused) as progress:
                for job in client.follow(submitted.id):
                    progress.show(job.timed + job.failed, job.total - job.reused, None if job.ended else job.message)
        except KeyboardInterrupt:
            job = client.cancel(job.id)
        return Report(job.id, job.status, job.message, job.skipped, client.job_results(job.id))


def run_locally(request: dict[str, Any]) -> Report:
    url = database_url("tune without TILEBOOK_URL")
    from tilebook.service.db.database import open_database
    from tilebook.service.jobs.schemas import JobRequest
    from tilebook.service.worker.local import LocalJob

    with open_database(url) as engine:
        job = LocalJob(engine, JobRequest.parse(request))
        skipped = [layer.model_dump() for layer in job.spec.skipped]
        status = "done"
        try:
            _tell_what_is_left_out(skipped)
            output.tell(_size_text(len(job.spec.problems), len(job.to_time)))
            with TuningProgress(len(job.to_time)) as progress:
                job.run(progress.advance)
        except KeyboardInterrupt:
            status = "cancelled"
        results = [JobResult.from_json(result.model_dump()) for result in job.results()]
    if all(result.status == "failed" for result in results):
        status = "failed"
    return Report(None, status, None, skipped, results)


def _tell_what_is_left_out(skipped: list[dict[str, str]]) -> None:
    for layer in skipped:
        output.tell(f"Skipped {layer['name']}: {layer['reason']}")


def _size_text(total: int, to_time: int) -> str:
    return f"{to_time:,} to time, {total - to_time:,} tuned before"
