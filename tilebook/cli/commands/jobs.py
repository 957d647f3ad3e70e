"""`tilebook jobs`."""

from dataclasses import asdict
from typing import Annotated

import typer

from tilebook.cli import options, output
from tilebook.cli.backend import connect
from tilebook.cli.tuning.progress import TuningProgress
from tilebook.client.remote.replies import Job
from tilebook.kernels.errors import TilebookError

JobId = Annotated[str, typer.Argument(metavar="ID", help="The job's id.")]

jobs = typer.Typer(rich_markup_mode=None)


@jobs.callback(invoke_without_command=True)
def list_by_default(
    context: typer.Context, limit: options.Limit = 50, offset: options.Offset = 0, as_json: options.Json = False
) -> None:
    """List, follow or cancel the service's jobs."""
    if context.invoked_subcommand is None:
        list_jobs(limit=limit, offset=offset, as_json=as_json)
    else:
        options.pass_on(context)


@jobs.command("list")
def list_jobs(limit: options.Limit = 50, offset: options.Offset = 0, as_json: options.Json = False) -> None:
    """List jobs, newest first."""
    with connect("jobs") as service:
        newest = output.page(service.jobs, limit, offset)
    if as_json:
        output.print_json([asdict(job) for job in newest])
    else:
        _print_table(newest)


@jobs.command()
def follow(job_id: JobId, as_json: options.Json = False) -> None:
    """Show a job's progress until it ends.

    Ctrl-C leaves the job running. It exits with 1 if the job was cancelled or any problem failed.
    """
    with connect("jobs") as service:
        job = service.job(job_id)
        with TuningProgress(job.total - job.reused) as progress:
            for job in service.follow(job_id):
                progress.show(job.timed + job.failed, job.total - job.reused, None if job.ended else job.message)
    _print_job(job, as_json=as_json)
    if job.status == "cancelled":
        raise TilebookError("the job was cancelled")
    if job.status == "failed":
        raise TilebookError(f"the job failed: {job.message}")
    if job.failed:
        raise TilebookError(f"{job.failed:,} of {job.total:,} problems failed; /v1/jobs/{job.id}/results says why")


@jobs.command()
def cancel(job_id: JobId, as_json: options.Json = False) -> None:
    """Stop a job. Its finished results are kept, and work that another job needs goes on."""
    with connect("jobs") as service:
        _print_job(service.cancel(job_id), as_json=as_json)


def _print_job(job: Job, *, as_json: bool) -> None:
    if as_json:
        output.print_json(asdict(job))
    else:
        _print_table([job])


def _print_table(listed: list[Job]) -> None:
    table = output.table(
        "id", "status", "priority", "progress", "failed", "submitted", "name", "note", numeric=("progress", "failed")
    )
    table.columns[0].no_wrap = True  # it is there to be copied
    for job in listed:
        progress = f"{job.timed + job.reused + job.failed:,}/{job.total:,}"
        submitted, name = output.moment_text(job.created_at), job.name or job.summary
        table.add_row(job.id, job.status, job.priority, progress, f"{job.failed:,}", submitted, name, job.message)
    output.console().print(table if listed else "There are no jobs.")
