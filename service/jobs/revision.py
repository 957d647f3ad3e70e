"""One name for the source of all of this installation's kernels."""

import functools
import hashlib

from tilebook.tuner.ops import OPS


@functools.cache
def kernels_revision() -> str:
    """A worker listens to one queue only, so tasks are routed by this rather than by the revision of each op."""
    revisions = sorted(f"{op.name} {name} {space.revision}" for op in OPS.values() for name, space in op.spaces.items())
    return hashlib.sha256("\n".join(revisions).encode()).hexdigest()[:12]
