"""What another package needs to add an op. `docs/adding-an-op.md` has an example."""

from typing import TYPE_CHECKING

from tilebook.kernels.config import Config
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.revisions import revision_of
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.tuner.books.variants import VariantField
from tilebook.tuner.ops.record import Op, Space, Work

__all__ = ["Config", "Op", "Space", "TritonBuild", "VariantField", "Work", "Workload", "gpu_named", "revision_of"]

if TYPE_CHECKING:
    from tilebook.tuner.measure.workload import Workload
else:

    def __getattr__(name: str) -> object:
        """Every command loads a package's record, which must not cost it the import of torch."""
        if name != "Workload":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from tilebook.tuner.measure.workload import Workload

        return Workload
