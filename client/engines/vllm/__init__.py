"""The plug-in for vLLM: its fp8 linears and experts, their routing, and the kernels between them.

It only adapts: the work is done by `client.ops`. `api` holds every import from vLLM, and `parts` loads each part once
its names have been checked. vLLM is imported only once the plug-in is switched on.
"""

import logging
import os

from tilebook.client.engines import plugin
from tilebook.client.engines.parts import Parts
from tilebook.client.engines.vllm import api

log = logging.getLogger("vllm.tilebook")  # vLLM shows only the loggers under its own
parts = Parts(
    __name__,
    api.TABLES,
    log,
    layers=("linears", "experts", "routing", "fusion", "attention"),
    others=("sm_cap", "metrics"),
    needs={"routing": "experts"},
    formats={"linears": "unquantized", "experts": "experts_loading"},
)

_RAY_PREFIXES = "VLLM_RAY_EXTRA_ENV_VAR_PREFIXES_TO_COPY"


def register() -> None:
    """The entry point, which vLLM calls in each of its processes. It does not touch the GPU."""
    if not plugin.wanted():
        return
    # Ray's actors get only the variables that vLLM lists.
    prefixes = os.environ.get(_RAY_PREFIXES, "").replace(",", " ").split()
    os.environ[_RAY_PREFIXES] = ",".join(dict.fromkeys([*prefixes, "TILEBOOK_"]))
    parts.start()
