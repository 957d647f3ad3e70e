"""Gives the process that loads a model what stands in for a checkpoint, and for the other ranks."""

import os
from pathlib import Path
from typing import Any

from tilebook.client.engines.vllm import api

FUSED_LINE = "A norm stands in for the fused all-reduce. Most tokens:"
"""How a worker tells the race, through its log."""

_PLUGIN = "tilebook_bench"


def install(tp: int) -> None:
    from tilebook.cli.live.weights import seed_weights, zero_centred

    if tp > 1:
        from tilebook.cli.live import rank

        rank.install(tp)

    @api.register_model_loader("dummy")  # some models look for this very name
    class SeededLoader(api.DummyModelLoader):  # type: ignore[misc]
        """Seeds where a checkpoint would be read, so that what either side derives from the weights follows them."""

        def load_weights(self, model: Any, model_config: Any) -> None:
            around_zero = zero_centred(model)
            super().load_weights(model, model_config)
            seed_weights(model, around_zero)
            if tp > 1:
                rank.adopt(model, tp)


def as_plugin(tp: int, folder: Path) -> dict[str, str]:
    """Writes a general plug-in, which every process of a server loads, and gives the variables that lead to it."""
    # vLLM only logs a plug-in that fails to import, and would go on with its own dummy weights. A failed call stops it.
    source = f"def register():\n    import {__name__} as stand_ins\n    stand_ins.install({tp})\n"
    (folder / f"{_PLUGIN}.py").write_text(source)
    (info := folder / f"{_PLUGIN}-0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {_PLUGIN}\nVersion: 0\n")
    (info / "entry_points.txt").write_text(f"[vllm.general_plugins]\n{_PLUGIN} = {_PLUGIN}:register\n")
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))}
    if (allowed := os.environ.get("VLLM_PLUGINS")) is not None:
        variables["VLLM_PLUGINS"] = f"{allowed},{_PLUGIN}"
    return variables
