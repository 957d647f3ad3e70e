"""Gives the process that loads a model what stands in for a checkpoint, and for the other ranks."""

from typing import Any

from tilebook.client.engines.vllm import api

FUSED_LINE = "A norm stands in for the fused all-reduce. Most tokens:"
"""How a worker tells the race, through its log."""


def install(tp: int) -> None:
    from tilebook.cli.live.weights import seed_weights, zero_centred

    if tp > 1:
        from tilebook.cli.live.vllm import rank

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
