"""The models that engines serve, as their plug-ins report them."""

from fastapi import APIRouter

from tilebook.service.books.deployments import Deployments
from tilebook.service.books.schemas import Deployment, DeploymentPlan, DeploymentReport
from tilebook.service.schemas import Page
from tilebook.service.web.routes.parameters import Id, Limit, Offset, only_parameters
from tilebook.service.web.routes.routers import QUEUE_FULL, guarded_router, refusals


class DeploymentList(Page):
    deployments: list[Deployment]
    """The last reported first."""


def deployment_routes(deployments: Deployments) -> APIRouter:
    router = guarded_router("deployments")

    @router.post("/v1/deployments", status_code=202, responses=QUEUE_FULL, dependencies=only_parameters())
    def report_deployment(report: DeploymentReport) -> Deployment:
        """Reports the layers of a served model. Those that no book covers are tuned when a GPU is idle."""
        return deployments.report(report)

    @router.get("/v1/deployments", dependencies=only_parameters("limit", "offset"))
    def list_deployments(limit: Limit = 50, offset: Offset = 0) -> DeploymentList:
        """Lists the models that servers have reported, the latest first."""
        return DeploymentList(deployments=deployments.newest(limit, offset), total=deployments.total())

    @router.get(
        "/v1/deployments/{id}", responses=refusals("There is no such deployment"), dependencies=only_parameters()
    )
    def read_deployment(deployment_id: Id) -> DeploymentPlan:
        """A reported model, with its layers by name and how much of each is tuned."""
        return deployments.plan(deployment_id)

    return router
