"""Without a graph, a layer cannot know who reads its output. So it writes bf16 as ever, and offers the fp8 beside it.

The offer hangs on the very tensor, and a linear that is given that tensor unchanged takes it in place of quantising.
A layer whose first offer nobody takes makes no more.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Offers:
    """Those of one layer."""

    def __init__(self) -> None:
        self.tried = self.taken = False

    def wanted(self, x: Tensor) -> bool:
        """The first offer is checked on the host, which a capture does not allow. vLLM runs a model before that."""
        return self.taken if self.tried else not (x.is_cuda and torch.cuda.is_current_stream_capturing())

    def make(self, call: Callable[..., Sequence[Tensor]], *arguments: Any) -> list[Tensor]:
        """`call` gives a result, its fp8 values, their scales and maybe more. This leaves out the middle two."""
        with torch.inference_mode(False):  # or the result would not count its changes
            out, values, scales, *rest = call(*arguments)
        vars(out)["tilebook_offer"] = _Offer(self, values, scales, out._version, None if self.tried else out.clone())
        self.tried = True
        return [out, *rest]


class _Offer(NamedTuple):
    maker: Offers
    values: Tensor
    scales: Tensor
    version: int
    original: Tensor | None
    """The first time, a copy of the tensor. A kernel that writes through its address does not change its version."""


def take(x: Tensor) -> tuple[Tensor, Tensor] | None:
    """x as `quantize` gives it, if that is on offer."""
    if torch.compiler.is_compiling():
        return None
    offer: _Offer | None = getattr(x, "tilebook_offer", None)
    if offer is None or offer.version != x._version:
        return None
    if offer.original is not None:
        offer.maker.taken = torch.equal(x.view(torch.int16), offer.original.view(torch.int16))  # NaNs too
    return (offer.values, offer.scales) if offer.maker.taken else None
