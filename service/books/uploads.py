"""Results that clients have timed for their own `@triton.autotune` kernels. They are data: nothing here runs them."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu, gpu_named
from tilebook.kernels.revisions import digest_of
from tilebook.service import limits
from tilebook.service.db import origins, registry, store
from tilebook.service.db.database import writing
from tilebook.service.db.mirror import UPLOADS_SHARE, Mirror, check_room
from tilebook.service.schemas import Input, Label, Output, SentConfig, examples
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import checked_config, checked_gpu
from tilebook.tuner.books.keys import autotune_problem
from tilebook.tuner.books.problem import MAX_OP_LENGTH
from tilebook.tuner.books.results import MAX_TIME_US, MAX_TRIALS, MIN_TIME_US, Outcome, Result, Trial
from tilebook.tuner.books.variants import MAX_VARIANT_LENGTH

Time = Annotated[float, Field(ge=MIN_TIME_US, le=MAX_TIME_US, allow_inf_nan=False)]
Spread = Annotated[float, Field(ge=0, le=MAX_TIME_US, allow_inf_nan=False)]


class UploadedGpu(Input):
    name: Label
    arch: int
    num_sms: int
    smem_bytes: int


class UploadedTrial(Input):
    config: SentConfig
    outcome: Outcome
    time_us: Time | None = None
    spread_us: Spread | None = None
    reason: Label | None = None


class UploadedResult(Input):
    op: str = Field(max_length=MAX_OP_LENGTH)
    """The kernel's qualified name."""
    variant: str = Field("", max_length=MAX_VARIANT_LENGTH)
    """Its autotune key and dtypes."""
    # Those of Tilebook's own kernels have 12 digits, and a book holds an entry at one of them to that kernel's rules.
    revision: str = Field(pattern="^[0-9a-f]{16}$")
    config: SentConfig
    time_us: Time
    spread_us: Spread = 0
    baseline_us: Time | None = None
    trials: list[UploadedTrial] = Field([], max_length=MAX_TRIALS, fail_fast=True)
    compiler: Label = ""
    driver: Label = ""

    def result(self, gpu: Gpu) -> Result:
        trials = tuple(replace(Trial(**vars(trial)), config=checked_config(trial.config)) for trial in self.trials)
        problem, config = autotune_problem(self.op, self.variant, gpu), checked_config(self.config)
        others = self.model_dump(exclude={"op", "variant", "config", "trials"})
        return Result(problem, config=config, trials=trials, **others)


class Upload(Input):
    model_config = examples(
        {
            "gpu": {"name": "NVIDIA H200", "arch": 90, "num_sms": 132, "smem_bytes": 232448},
            "results": [
                {
                    "op": "my_kernels.scan.scan_kernel",
                    "variant": "N=4096,x=torch.bfloat16",
                    "revision": "0f3a9c51d27be648",
                    "config": {"BLOCK": 256, "num_warps": 4},
                    "time_us": 12.5,
                }
            ],
        }
    )

    gpu: UploadedGpu
    """The service learns a type that it does not know from these facts."""
    results: list[UploadedResult] = Field(min_length=1, max_length=limits.MAX_UPLOADED_RESULTS, fail_fast=True)


class Uploaded(Output):
    added: int
    """The results that the live book did not have already."""


def take_upload(engine: sa.Engine, mirror: Mirror, upload: Upload) -> Uploaded:
    mirror.refresh()
    gpu, book, new = _gpu_of(upload.gpu), mirror.book, []
    for index, uploaded in enumerate(upload.results):
        try:
            result = uploaded.result(gpu)
        except InputError as error:
            raise InputError(f"results[{index}].{error.field}", error.reason) from error
        if book.measured(result.problem, result.revision) != Entry.of(result):
            new.append(result)
    _check_keys(book, gpu, new)
    with writing(engine) as connection:
        registry.record_gpu(connection, gpu_named(gpu.name))
        # A host sends again what the service lacks, which must not undo a withdrawal.
        withdrawn = store.withdrawn_entries(connection, [result.problem for result in new])
        new = [result for result in new if (result.problem, Entry.of(result)) not in withdrawn]
        entries = [(result.problem, Entry.of(result)) for result in new]
        check_room(connection, mirror, gpu.name, entries, share=UPLOADS_SHARE)
        # Of two results for one key and revision, the later counts. A key may also come at several revisions.
        for kernel, revision in dict.fromkeys((result.problem.op, result.revision) for result in new):
            own = {each.problem: each for each in new if (each.problem.op, each.revision) == (kernel, revision)}
            ids = store.add_results(connection, list(own.values())).values()
            origins.record(connection, _addition_id(connection, kernel, gpu), "upload", ids)
    mirror.refresh()
    return Uploaded(added=len(new))


def _check_keys(book: Book, gpu: Gpu, results: list[Result]) -> None:
    more = Counter(problem.op for problem in {result.problem for result in results} if not book.series(problem))
    held = Counter(shape.op for shape, _ in book.shapes() if shape.op in more and shape.gpu == gpu.name)
    for kernel, count in more.items():
        if held[kernel] + count > limits.MAX_KERNEL_KEYS:
            raise InputError(
                "results",
                f"{kernel} may have {limits.MAX_KERNEL_KEYS:,} keys on one GPU type, and has {held[kernel]:,}; "
                "take what varies from call to call out of its key, and withdraw the kernel",
            )


def _addition_id(connection: sa.Connection, kernel: str, gpu: Gpu) -> str:
    """A kernel's uploads of one day are one addition. Once that is withdrawn, later ones begin another."""
    withdrawn = origins.withdrawn_ids(connection)
    addition_id = digest_of(f"{kernel} {gpu.name} {datetime.now(UTC).date()}")[:16]
    while addition_id in withdrawn:
        addition_id = digest_of(addition_id)[:16]
    return addition_id


def _gpu_of(facts: UploadedGpu) -> Gpu:
    """A client never changes what is known of a type, on which stored results depend.

    Cards of one name may differ in their SMs, and each count has its own keys.
    """
    try:
        return replace(gpu_named(facts.name), num_sms=facts.num_sms)
    except InputError:
        pass
    try:
        return checked_gpu(vars(facts))
    except InputError as error:
        raise InputError("gpu", error.reason.removeprefix("gpu ")) from error
