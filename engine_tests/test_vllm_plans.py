"""What a rank records of its model is what the planner says of that model's config."""

# ruff: noqa: F811  # the fixtures are imported

import pytest
import vllm_models as models
from test_vllm_fusion import COMPILED, GEMMA, LLAMA, QWEN, configure  # noqa: F401
from vllm_formats import FORMATS, cutlass  # noqa: F401

from tilebook.client.runtime import session
from tilebook.tuner.plans import plan_model


@pytest.mark.parametrize("name", ["block", "modelopt", "channel"])
@pytest.mark.parametrize("family", [QWEN, LLAMA, GEMMA], ids=["qwen", "llama", "gemma"])
def test_the_recorded_layers_are_the_planned_ones(configure, family, name):
    fields = (
        models.SIZES | family | {"head_dim": 128} | ({} if name == "block" else {"quantization_config": FORMATS[name]})
    )
    models.load(configure(fields, **COMPILED))
    recorded = {family[:5] for family in session.active.ops.families}
    assert recorded == {
        (layer.op, layer.n, layer.k, layer.groups, layer.variant) for layer in plan_model(fields).layers
    }
