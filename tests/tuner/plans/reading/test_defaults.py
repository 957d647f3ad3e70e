"""A config may leave out what has its default value in transformers."""

import copy

import pytest
import transformers
from tuner.plans.model_configs import plan_in_blocks

from tilebook.tuner.plans.reading.model import read_model
from tuner.plans import model_configs as models

TYPES = "laguna afmoe llama llama4_text mistral mixtral qwen2 qwen3 qwen3_moe qwen3_next qwen3_5_moe_text gemma"
TYPES += " gemma3_text gemma4_text gpt_oss gpt2 bert minimax_m2 deepseek_v3 deepseek_v4 glm_moe_dsa falcon_h1 lfm2"


@pytest.mark.parametrize("model_type", TYPES.split())
def test_a_config_without_any_one_value_reads_as_transformers_reads_it(model_type):
    kind = transformers.CONFIG_MAPPING[model_type]
    whole = kind().to_dict()
    for name in (
        name for name, value in whole.items() if isinstance(value, int | float | str) and name != "model_type"
    ):
        config = {other: value for other, value in whole.items() if other != name}
        assert read_model(config) == read_model(kind(**copy.deepcopy(config)).to_dict()), name


@pytest.mark.parametrize("model_type", ["laguna", "qwen3_next", "gemma4_text", "falcon_h1"])
def test_the_lists_that_transformers_works_out_may_be_left_out_too(model_type):
    assert read_model({"model_type": model_type}) == read_model(transformers.CONFIG_MAPPING[model_type]().to_dict())


def test_a_null_or_another_spelling_wins_over_a_default():
    assert plan_in_blocks(models.DEEPSEEK_V2_LITE | {"model_type": "deepseek_v3"}) == plan_in_blocks(
        models.DEEPSEEK_V2_LITE
    )
    config = models.MISTRAL | {"model_type": "mixtral", "num_experts": 16}  # its default is for num_local_experts
    assert read_model(config).experts.count == 16
