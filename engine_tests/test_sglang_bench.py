"""`tilebook bench sglang` with real SGLang servers on the CPU. Its times there say nothing, so none is checked."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM

from tilebook.cli.live.model import RacedModel
from tilebook.cli.live.perplexity import Text
from tilebook.cli.live.server import write_tokenizer
from tilebook.cli.live.sglang import Server
from tilebook.cli.live.side import EngineError
from tilebook.cli.live.workload import Traffic

HERE = Path(__file__).parent
TESTS = HERE.parent / "tests"
CONFIG = {
    "architectures": ["Qwen3ForCausalLM"],
    "model_type": "qwen3",
    "dtype": "bfloat16",
    "num_hidden_layers": 1,
    "vocab_size": 256,
    "hidden_size": 128,
    "head_dim": 128,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "intermediate_size": 128,
    "max_position_embeddings": 4096,
    "quantization_config": {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]},
}

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def bench(tmp_path):
    (model := tmp_path / "model").mkdir()
    (model / "config.json").write_text(json.dumps(CONFIG))
    (info := tmp_path / "as_on_hopper-0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: as_on_hopper\nVersion: 0\n")
    (info / "entry_points.txt").write_text("[sglang.srt.plugins]\nas_on_hopper = as_on_hopper:register\n")
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, [tmp_path, HERE / "sglang_on_cpu", TESTS, *sys.path])),
        "SGLANG_USE_CPU_ENGINE": "1",
        "FAKE_GPUS": "1",
        "TMPDIR": str(tmp_path),
    }

    def run(*flags):
        command = [sys.executable, TESTS / "cli/fake_gpus.py", "bench", "sglang", model, "--json", "--rounds=1", *flags]
        on_cpu = "--engine=device=cpu", "--engine=attention_backend=torch_native", f"--logs={tmp_path}"
        done = subprocess.run([*command, *on_cpu], env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_steps_of_seeded_weights_agree_with_stock(bench):
    report = bench("--batch=1,2", "--context=4", "--steps=8", "--prefill=1x8")
    assert (report["engine"], report["warnings"], [row["batch"] for row in report["decode"]]) == ("sglang", [], [1, 2])
    assert "runs 4 linear layers, " in report["plugin"][0] and "1 activation" in report["plugin"][0]
    assert report["agreement"]["steps"] >= 8
    assert 0 < report["agreement"]["mean_difference"] < 0.1


def test_a_checkpoint_is_served_under_load_and_scored(bench, tmp_path):
    fields = {name: value for name, value in CONFIG.items() if name != "quantization_config"}
    tensors = AutoModelForCausalLM.from_config(AutoConfig.for_model(**fields)).state_dict()
    for name in [name for name in tensors if name.endswith("_proj.weight")]:
        tensors[name] = (tensors[name] * 256).to(torch.float8_e4m3fn)
        tensors[f"{name}_scale_inv"] = torch.full((1, 1), 1 / 128)
    save_file(tensors, tmp_path / "model/model.safetensors")
    for file in write_tokenizer(tmp_path, RacedModel(tmp_path, CONFIG, seeded=False, tp=1)).iterdir():
        file.rename(tmp_path / "model" / file.name)
    (tmp_path / "text").write_text(" ".join(f"t{at * 7 % 256}" for at in range(1, 41)))

    report = bench("--serve", "--load=2,3,8,6", "--real-weights", "--text=text")
    (load,), perplexity = report["loads"], report["perplexity"]
    assert min(load[side][figure] for side in ("stock", "tilebook") for figure in ("tokens_per_s", "ttft_ms")) > 0
    assert perplexity["tokens"] == 39
    assert perplexity["tilebook"] == pytest.approx(perplexity["stock"], rel=0.01)
    assert perplexity["tilebook"] != perplexity["stock"]


@pytest.fixture
def pretend(monkeypatch, tmp_path):
    """A server that has only a log and fixed replies."""

    def start(logged, replies):
        (log := tmp_path / "log").write_text(logged)
        replies = replies | {"/server_info": {"max_total_num_tokens": 256}}
        monkeypatch.setattr(Server, "_start", lambda *_: None)
        monkeypatch.setattr(Server, "_ask", lambda _, path, **__: replies[path])
        model = RacedModel(tmp_path, CONFIG, seeded=False, tp=1)
        return Server(model, {"max_total_tokens": 256}, Traffic((), 1), tmp_path, log)

    return start


def test_a_checkpoint_whose_scales_were_dropped_is_not_raced(pretend):
    pretend("Parameter model.mtp.weight not found in params_dict", {})
    with pytest.raises(EngineError, match=r"scales, such as model\.layers\.9\.mlp\.down_proj\.weight_scale$"):
        pretend("Parameter model.layers.9.mlp.down_proj.weight_scale not found in params_dict", {})


def test_a_score_that_is_not_finite_reaches_the_report(pretend):
    scores = {"meta_info": {"input_token_logprobs": [[None, 1, None], [-2.0, 2, None], [None, 3, None]]}}
    server = pretend("", {"/tokenize": {"tokens": [1, 2, 3]}, "/generate": scores})
    assert server.text_logprobs(Text("text", "a b c")) == pytest.approx([-2, math.nan], nan_ok=True)
