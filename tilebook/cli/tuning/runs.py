"""The ways to run the request of `tilebook tune`. A request is the body of `POST /v1/jobs`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tilebook.cli import output
from tilebook.cli.backend import database_url
from tilebook.cli.tuning.progress import TuningProgress
from tilebook.cli.tuning.report import Report
from tilebook.client.remote.http import Client
from tilebook.client.remote.replies import JobResult
from tilebook.tuner.jobs.file_job import FileJob
from tilebook.tuner.jobs.request import problems_of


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
    url = database_url("tune without --out or TILEBOOK_URL")
    from tilebook.service.db.database import open_database
    from tilebook.service.jobs.schemas import JobRequest
    from tilebook.service.worker.local import LocalJob

    with open_database(url) as engine:
        job = LocalJob(engine, JobRequest.parse({name: value for name, value in request.items() if value is not None}))
        skipped = [layer.model_dump() for layer in job.spec.skipped]
        status = _run_here(job.run, len(job.spec.problems), len(job.to_time), skipped)
        results = [JobResult.from_json(result.model_dump()) for result in job.results()]
    return _local_report(status, skipped, results)


def run_into_file(request: dict[str, Any], file: Path) -> Report:
    asked = problems_of(request)
    job = FileJob(asked, file, force=request.get("force", False))
    skipped = [asdict(layer) for layer in asked.skipped]
    status = _run_here(job.run, len(asked.problems), len(job.to_time), skipped)
    results = [JobResult.from_json(result) for result in job.results()]
    return _local_report(status, skipped, results)


def _run_here(
    run: Callable[[Callable[[], None]], None], total: int, to_time: int, skipped: list[dict[str, str]]
) -> str:
    try:
        _tell_what_is_left_out(skipped)
        output.tell(_size_text(total, to_time))
        with TuningProgress(to_time) as progress:
            run(progress.advance)
    except KeyboardInterrupt:
        return "cancelled"
    return "done"


def _local_report(status: str, skipped: list[dict[str, str]], results: list[JobResult]) -> Report:
    all_failed = all(result.status == "failed" for result in results)
    return Report(None, "failed" if all_failed else status, None, skipped, results)


def _tell_what_is_left_out(skipped: list[dict[str, str]]) -> None:
    for layer in skipped:
        output.tell(f"Skipped {layer['name']}: {layer['reason']}")


def _size_text(total: int, to_time: int) -> str:
    return f"{to_time:,} to time, {total - to_time:,} tuned before"
