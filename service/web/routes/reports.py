"""What engines report: the models that they serve, and the calls that had no measured config."""

from collections import Counter
from dataclasses import replace

from fastapi import APIRouter
from pydantic import Field

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import gpu_named
from tilebook.service import limits
from tilebook.service.books.deployments import Deployments
from tilebook.service.books.misses import Misses
from tilebook.service.books.schemas import Deployment, DeploymentPlan, DeploymentReport, RecordedMiss
from tilebook.service.schemas import EXAMPLE_SHAPE, Input, Output, Page, Shape, examples
from tilebook.service.web.routes.routers import QUEUE_FULL, Id, Limit, Offset, guarded_router, refusals
from tilebook.tuner.books.keys import AUTOTUNE, autotune_problem, foreign_problem
from tilebook.tuner.books.problem import FIELDS, Problem

# A client may have an op's package or a GPU that the service lacks. Its other misses still count.
_OPEN_ENDED = [name for name, field in FIELDS.items() if field.type is str]


class Miss(Shape):
    count: int = Field(1, ge=1)

    def missed(self) -> Problem:
        """A user's autotuned kernel may have no result yet. Its misses are listed, though no worker can tune them."""
        if self.space != AUTOTUNE:
            return self.problem()
        asked = foreign_problem(vars(self))
        return autotune_problem(asked.op, asked.variant, replace(gpu_named(asked.gpu), num_sms=asked.num_sms))


class MissReport(Input):
    model_config = examples({"misses": [EXAMPLE_SHAPE | {"count": 12}]})

    misses: list[Miss] = Field(max_length=limits.MAX_MISSES, fail_fast=True)


class MissReceipt(Output):
    recorded: int
    """The problems whose m bucket is not measured."""
    unknown: int
    """Those for an op, dtype, GPU, space or timing that the service does not know."""
    message: str | None
    """What is unknown about the first of those."""


class RecordedMisses(Page):
    misses: list[RecordedMiss]
    """The most used first, but those of autotuned kernels after all others. Each m is that of a bucket."""


def miss_routes(misses: Misses) -> APIRouter:
    router = guarded_router("misses")

    @router.post("/v1/misses", status_code=202)
    def report_misses(report: MissReport) -> MissReceipt:
        """Reports shapes that ran without a tuned config. The most used are tuned when a GPU is idle."""
        counts: Counter[Problem] = Counter()
        unknown = []
        for index, miss in enumerate(report.misses):
            try:
                counts[miss.missed()] += miss.count
            except InputError as error:
                invalid = InputError(f"misses[{index}].{error.field}", error.reason)
                if error.field not in _OPEN_ENDED:
                    raise invalid from error
                unknown.append(invalid)
        recorded = misses.record(counts)
        return MissReceipt(recorded=recorded, unknown=len(unknown), message=str(unknown[0]) if unknown else None)

    @router.get("/v1/misses")
    def list_misses(limit: Limit = 50, offset: Offset = 0) -> RecordedMisses:
        """Lists the misses, the most used first."""
        return RecordedMisses(misses=misses.most_used(limit, offset), total=misses.total())

    return router


class DeploymentList(Page):
    deployments: list[Deployment]
    """The last reported first."""


def deployment_routes(deployments: Deployments) -> APIRouter:
    router = guarded_router("deployments")

    @router.post("/v1/deployments", status_code=202, responses=QUEUE_FULL)
    def report_deployment(report: DeploymentReport) -> Deployment:
        """Reports the layers of a served model. Those that no book covers are tuned when a GPU is idle."""
        return deployments.report(report)

    @router.get("/v1/deployments")
    def list_deployments(limit: Limit = 50, offset: Offset = 0) -> DeploymentList:
        """Lists the models that servers have reported, the latest first."""
        return DeploymentList(deployments=deployments.newest(limit, offset), total=deployments.total())

    @router.get("/v1/deployments/{id}", responses=refusals("There is no such deployment"))
    def read_deployment(deployment_id: Id) -> DeploymentPlan:
        """A reported model, with its layers by name and how much of each is tuned."""
        return deployments.plan(deployment_id)

    return router
