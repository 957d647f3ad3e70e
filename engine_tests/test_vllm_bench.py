"""What `tilebook bench vllm` takes from the real vLLM: its client, its flags, and its compiler for one rank."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import vllm_platform  # noqa: F401

from tilebook.cli.live.engines import VLLM
from tilebook.cli.live.model import RacedModel
from tilebook.cli.live.server import serve_flags
from tilebook.cli.live.side import EngineError
from tilebook.cli.live.vllm import stand_ins
from tilebook.cli.live.vllm.server import Server
from tilebook.cli.live.workload import DEFAULT_LOADS, Load, Traffic

FAKE = Path(__file__).parents[1] / "tests/cli/live/fake"
CONFIG = {"vocab_size": 512, "num_hidden_layers": 2, "num_attention_heads": 4, "head_dim": 64}
LOAD = Load(users=3, requests=6, tokens_in=40, tokens_out=60)


@contextlib.contextmanager
def fake_server(folder, monkeypatch, **script):
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (log := folder / "log").touch()
    monkeypatch.setattr(os, "environ", dict(os.environ))
    os.environ |= {"PYTHONPATH": str(FAKE), "FAKE_VLLM": json.dumps({"folder": str(folder), **script})}
    server = Server(RacedModel(folder, CONFIG, seeded=True, tp=1), {}, Traffic((LOAD,), rounds=1), folder, log)
    try:
        yield server
    finally:
        for pid in json.loads((folder / "journal").read_text().splitlines()[0])["pids"]:
            os.kill(pid, 9)


def test_vllms_client_sends_the_load(tmp_path, monkeypatch):
    with fake_server(tmp_path, monkeypatch) as server:
        figures = server.run(LOAD)
    sent = [json.loads(line)["request"] for line in (tmp_path / "journal").read_text().splitlines()[1:]]
    assert sorted(sent) == sorted([len(prompt), reply] for prompt, reply in LOAD.draw(range(256, 512)))
    assert figures.keys() == {"tokens_per_s", "ttft_ms", "tpot_ms"}
    assert min(figures.values()) > 0


@pytest.mark.parametrize(
    ("fault", "words"), [("refuse", "6 of 6 requests failed, with Internal"), ("cut", "cut short")]
)
def test_vllms_client_gives_no_figure_for_failed_requests(tmp_path, monkeypatch, fault, words):
    with fake_server(tmp_path, monkeypatch, fault={"tilebook": fault}) as server, pytest.raises(EngineError) as e:
        server.run(LOAD)
    assert words in str(e.value)


def test_vllm_serve_reads_the_flags_as_the_arguments():
    from vllm.entrypoints.cli.serve import make_arg_parser
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    arguments = VLLM.sized(Traffic(DEFAULT_LOADS, rounds=1), {"text_config": CONFIG}) | {
        "load_format": "dummy",
        "kv_cache_memory_bytes": 7.5e9,
        "cudagraph_capture_sizes": [1, 8],
        "enforce_eager": True,
    }
    compilation = {"compilation_config": {"pass_config": {"fuse_allreduce_rms": True}}}
    parsed = make_arg_parser(FlexibleArgumentParser()).parse_args(["model", *serve_flags(arguments | compilation)])
    assert {name: getattr(parsed, name) for name in arguments} == arguments
    assert parsed.compilation_config.pass_config.fuse_allreduce_rms is True


@pytest.mark.timeout(900)
def test_one_rank_runs_vllms_fused_norms_up_to_their_limit(tmp_path):
    """In a process of its own, since the stand-ins stay in vLLM."""
    fields = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "num_hidden_layers": 1}
    command = [sys.executable, Path(__file__).with_name("vllm_one_rank.py"), tmp_path, json.dumps(fields)]
    done = subprocess.run(command, env=os.environ | {"VLLM_CACHE_ROOT": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    within, beyond, *uncompiled = json.loads(done.stdout.splitlines()[-1])
    assert (within["kernels"], within["unfused"]) == ({"rms_norm": 1, "fused_add_rms_norm": 2}, 0)
    assert (beyond["kernels"], beyond["unfused"]) == ({}, 3)
    assert "add_rmsnorm_quantize" in set(beyond["ours"]) - set(within["ours"])
    assert max(within["error"], beyond["error"]) < 0.1  # two roundings of one value to fp8 differ by 4%
    assert [call["kernels"] for call in uncompiled] == [{"fused_add_rms_norm": 1}, {}]
    assert max(call["error"] for call in uncompiled) < 0.01
    assert f"{stand_ins.FUSED_LINE} 4" in done.stdout
