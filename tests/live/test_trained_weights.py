"""A real vLLM on a GPU, with trained weights, in the modes that servers use.

vLLM's pins and the service's conflict, so the engines run under the Python that `LIVE_PYTHON` names. All that are
needed start at once, which takes about five minutes on 16 cores. `-k` chooses modes, and only their engines start.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import httpx
import pytest
from live import checkpoints

import tilebook
from support.servers import Site, wait_for
from tilebook.cli.live.server import free_port
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.bookfile import dump_book

PYTHON = os.environ.get("LIVE_PYTHON")
SECONDS = 900
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not PYTHON, reason="LIVE_PYTHON must name a Python that has vLLM and Tilebook"),
    pytest.mark.timeout(SECONDS),
]

# They exchange over gloo, so there are no CUDA graphs and no fused all-reduce.
TWO_RANKS = {
    "tensor_parallel_size": 2,
    "distributed_executor_backend": "external_launcher",
    "disable_custom_all_reduce": True,
    "compilation_config": {"cudagraph_mode": "NONE", "pass_config": {"fuse_allreduce_rms": False}},
}
DRAFT = {"method": "draft_model", "model": "dense", "num_speculative_tokens": 3}
EAGER = {"enforce_eager": True}
MODES = {
    "dense": {"model": "dense"},
    "experts": {"model": "moe"},
    "eager": {"model": "dense"} | EAGER,
    "online": {"model": "bf16", "quantization": "fp8"} | EAGER,
    "fp8-cache": {"model": "dense", "kv_cache_dtype": "fp8", "attention_config": {"flash_attn_version": 3}},
    "lora": {"model": "dense", "enable_lora": True, "max_lora_rank": 8},
    "prefix-cache": {"model": "dense", "enable_prefix_caching": True} | EAGER,
    "draft": {"model": "dense", "speculative_config": DRAFT},
    "sleep": {"model": "moe", "enable_sleep_mode": True},
    "tp2": {"model": "dense"} | TWO_RANKS,
    "tp2-experts": {"model": "moe"} | TWO_RANKS | EAGER,
    "ep2": {"model": "moe", "enable_expert_parallel": True} | TWO_RANKS | EAGER,
    "bf16-graphs": {"model": "bf16"},
    "moe-bf16": {"model": "moe-bf16"} | EAGER,
    "moe-mxfp4": {"model": "moe-mxfp4"} | EAGER,
    "moe-int4": {"model": "moe-int4"} | EAGER,
    "reload-int4": {"model": "moe-int4", "enable_sleep_mode": True} | EAGER,
}
# These compute what another mode does, so stock runs that one alone.
STOCK_MODES = dict.fromkeys(("dense", "eager", "draft", "tp2"), "prefix-cache")
STOCK_MODES |= dict.fromkeys(("sleep", "tp2-experts", "ep2"), "experts") | {"reload-int4": "moe-int4"}
# Stock runs eagerly on CUTLASS, which compiles nothing, and its bf16 experts on Triton, which compiles little.
STOCK = {"VLLM_USE_DEEP_GEMM": "0", "VLLM_BLOCKSCALE_FP8_GEMM_FLASHINFER": "0"}
SHARED = {"OMP_NUM_THREADS": "1", "VLLM_USE_FLASHINFER_SAMPLER": "0", "VLLM_HOST_IP": "127.0.0.1"}
GLOO = {"WORLD_SIZE": "2", "LOCAL_RANK": "0", "MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
GLOO |= {"VLLM_DISABLE_PYNCCL": "1", "VLLM_ALLREDUCE_USE_SYMM_MEM": "0", "VLLM_ALLREDUCE_USE_FLASHINFER": "0"}


@contextlib.contextmanager
def running(folder, name, arguments, variables):
    with (folder / f"{name}.log").open("w") as log:
        environment = os.environ | SHARED | variables
        options = {"cwd": folder, "env": environment, "stdout": log, "stderr": log, "start_new_session": True}
        process = subprocess.Popen([PYTHON, "-P", *arguments], **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def modes(request):
    """Of the tests that were chosen. That of the server counts as None."""
    chosen = [item for item in request.session.items if item.module is request.module]
    return {item.callspec.params["mode"] if "mode" in item.fixturenames else None for item in chosen}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, modes):
    """The checkpoints, and a book, which has a few results if the dense one is among them."""
    folder, models = tmp_path_factory.mktemp("live"), {MODES[mode or "dense"]["model"] for mode in modes}
    for model in models:
        checkpoints.write_model(folder / model)
    checkpoints.write_adapter(folder / "adapter")
    if "dense" in models:
        with running(folder, "tune", ["-m", "tilebook", "tune", "dense", "--m=1,16", "--out=book.json"], {}) as tuner:
            assert tuner.wait() == 0, (folder / "tune.log").read_text()
    else:
        (folder / "book.json").write_bytes(dump_book(Book(), H100))
    return folder


@pytest.fixture(scope="module")
def score(folder, modes):
    """Gives a side's figures in a mode, when its engine has ended."""
    modes = modes - {None}
    sides = {("tilebook", mode) for mode in modes} | {("stock", STOCK_MODES.get(mode, mode)) for mode in modes}
    processes = {}

    def score(side, mode):
        process, name = processes[side, mode], f"{side}-{mode}"
        assert process.wait() == 0, (folder / f"{name}.log").read_text()[-6000:]
        return json.loads((folder / f"{name}.json").read_text())

    with contextlib.ExitStack() as stack:
        for side, mode in sides:
            arguments, name, port = MODES[mode], f"{side}-{mode}", str(free_port())
            parts = "linears,fusion" + ",experts,routing" * arguments["model"].startswith("moe")
            variables = {"TILEBOOK_BOOK": "./book.json", "TILEBOOK_REQUIRE": parts}
            if side == "stock":
                backend = {"moe_backend": "triton"} if mode == "moe-bf16" else {}
                arguments, variables = arguments | EAGER | backend, STOCK
            command = [Path(__file__).with_name("score.py"), json.dumps(arguments), f"{name}.json"]
            ranks = [GLOO | {"RANK": rank, "MASTER_PORT": port} for rank in "10"]
            for rank in ranks if "tensor_parallel_size" in arguments else [{}]:
                settings = variables | rank | {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
                log = name + "-1" * (rank.get("RANK") == "1")
                processes[side, mode] = stack.enter_context(running(folder, log, command, settings))
        yield score


@pytest.mark.usefixtures("score")  # so that the other engines start meanwhile
def test_a_server_starts_from_a_name_on_a_running_service(folder, tmp_path):
    with Site(tmp_path) as site:
        service, port = site.serve(), free_port()
        with tilebook.Client(service.url) as client:
            book = client.import_book((folder / "book.json").read_bytes()).id
            client.point_name("prod", book)
        flags = f"--host=127.0.0.1 --port={port} --max-model-len=1024 --gpu-memory-utilization=0.01"
        command = f"-m vllm.entrypoints.cli.main serve dense {flags} --kv-cache-memory-bytes=600000000 --max-num-seqs=8"
        variables = {"TILEBOOK_URL": service.url, "TILEBOOK_BOOK": "prod", "TILEBOOK_REQUIRE": "linears,fusion,metrics"}
        with (
            running(folder, "serve", command.split(), variables) as server,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http,
        ):
            wait_for(
                lambda: server.poll() is not None or "startup complete" in (folder / "serve.log").read_text(), SECONDS
            )
            assert server.poll() is None, (folder / "serve.log").read_text()[-6000:]
            messages = [{"role": "user", "content": "What is the capital of France?"}]
            reply = http.post("/v1/chat/completions", json={"messages": messages, "temperature": 0, "max_tokens": 24})
            metrics = http.get("/metrics").text.splitlines()
        with tilebook.Client(service.url) as client:
            assert [each.name for each in client.deployments()] == ["dense"]
    assert "Paris" in reply.json()["choices"][0]["message"]["content"]
    assert f'tilebook_info{{book="{book}",version="{tilebook.__version__}"}} 1.0' in metrics
    assert f'tilebook_layers{{part="linears",state="taken"}} {4 * checkpoints.LAYERS + 1}.0' in metrics  # with the head
    assert 'tilebook_layers{part="fusion",state="left"} 0.0' in metrics
    said = [line for line in (folder / "serve.log").read_text().splitlines() if re.search(r"(?i)\].* tilebook ", line)]
    assert len(said) == 1, said


@pytest.mark.parametrize("mode", MODES)
def test_the_perplexity_is_within_1_percent_of_stocks(score, mode):
    ours, stock = score("tilebook", mode), score("stock", STOCK_MODES.get(mode, mode))
    print(mode, ours, stock, sep="\n")
    for figure in ours.keys() & {"long", "short", "cached"}:
        assert ours[figure] == pytest.approx(stock[figure], rel=0.01), figure
    assert "Paris" in ours["reply"]
    assert ours["long"] < 30  # so that two sides which are both wrong do not pass
    assert mode != "prefix-cache" or ours["cached_share"] > 0.5


@pytest.mark.parametrize("mode", ["bf16-graphs"])
def test_decode_steps_in_cuda_graphs_agree_with_a_prefill(score, mode):
    """Only small batches run our bf16 GEMMs and decode attention. The test above holds the prefill to stock's."""
    decoded = score("tilebook", mode)["decoded"]
    assert decoded.keys() == {"1", "4", "16"}
    for batch, (in_steps, in_prefill) in decoded.items():
        assert in_steps == pytest.approx(in_prefill, rel=0.01), batch
