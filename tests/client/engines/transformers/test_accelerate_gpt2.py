"""GPT-2 with its real weights, which come from the Hugging Face hub."""

import pytest
import transformers
from huggingface_hub import try_to_load_from_cache

from tilebook.client.engines.transformers import accelerate
from tilebook.client.runtime import session

NAME = "openai-community/gpt2"


def test_greedy_text_is_that_of_the_stock_model(device):
    if device == "cuda" and not try_to_load_from_cache(NAME, "config.json"):
        pytest.skip("a GPU machine may have no network, so there it runs only from the cache")
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME).to(device)
    prompt = tokenizer("The capital of France", return_tensors="pt").to(device)

    def text():
        return tokenizer.decode(model.generate(**prompt, max_new_tokens=16, do_sample=False)[0])

    stock = text()
    report = accelerate(model)
    assert list(report.taken.values()) == ["norm"] * 25
    assert text() == stock
    assert {choice.problem.op for choice in session.active.choices.values()} == {"layernorm"}
