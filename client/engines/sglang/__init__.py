"""The plug-in for SGLang: its block-fp8 linears, the norms and gates between them, and its experts.

It only adapts: the work is done by `client.ops`. `api` holds every import from SGLang, which is imported only once the
plug-in is switched on.
"""

import logging

from tilebook.client.engines import plugin
from tilebook.client.engines.parts import Parts
from tilebook.client.engines.sglang import api
from tilebook.kernels.errors import TilebookError

log = logging.getLogger("sglang.tilebook")
parts = Parts(
    __name__,
    api.TABLES,
    log,
    layers=("linears", "experts", "fusion"),
    others=(),
    needs={"fusion": "linears"},
)
serving: set[str] = set()
"""The parts at work. There are none until a model is loaded: before that, a rank has neither GPU nor settings."""


def register() -> None:
    """The entry point, which SGLang calls in each of its processes. It does not touch the GPU."""
    try:
        if plugin.wanted():
            parts.start()
    except TilebookError as error:  # SGLang logs any `Exception` of a plug-in's, and starts without it
        raise SystemExit(str(error)) from error
