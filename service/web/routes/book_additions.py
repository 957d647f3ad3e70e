"""What has been added to the live books, and taking it back."""

from fastapi import APIRouter

from tilebook.service.books.additions import Additions
from tilebook.service.books.schemas import Addition
from tilebook.service.schemas import Page
from tilebook.service.web.routes.parameters import Id, Limit, Offset, only_parameters
from tilebook.service.web.routes.routers import guarded_router, refusals

_REFUSALS = refusals("There is no such import or job", "The job is still open")


class AdditionList(Page):
    additions: list[Addition]
    """Newest first."""


def addition_routes(additions: Additions) -> APIRouter:
    router = guarded_router("additions")

    @router.get("/v1/additions", dependencies=only_parameters("limit", "offset", "misses"))
    def list_additions(limit: Limit = 50, offset: Offset = 0, misses: bool = True) -> AdditionList:
        """The imports, jobs and uploads that have added results. `misses=false` leaves out the jobs for misses."""
        return AdditionList(
            additions=additions.newest(limit, offset, misses=misses), total=additions.total(misses=misses)
        )

    @router.put("/v1/additions/{id}/withdrawal", responses=_REFUSALS, dependencies=only_parameters())
    def withdraw(addition_id: Id) -> Addition:
        """Withdraws an import, job or upload, so that earlier results apply again. Published books do not change."""
        return additions.withdraw(addition_id)

    @router.delete("/v1/additions/{id}/withdrawal", responses=_REFUSALS, dependencies=only_parameters())
    def undo_withdrawal(addition_id: Id) -> Addition:
        """Restores the results of a withdrawn import, job or upload."""
        return additions.withdraw(addition_id, undo=True)

    @router.put("/v1/kernels/withdrawal", dependencies=only_parameters("op"))
    def withdraw_kernel(op: str) -> Addition:
        """Withdraws all of an op's present results, on every GPU type. Later results are not affected."""
        return additions.withdraw_kernel(op)

    @router.delete("/v1/kernels/withdrawal", dependencies=only_parameters("op"))
    def undo_withdrawal_of_kernel(op: str) -> Addition:
        """Undoes the op's latest withdrawal."""
        return additions.withdraw_kernel(op, undo=True)

    return router
