"""Runs a few layers of Qwen3 and Qwen3-MoE through `accelerate` on one GPU, with configs from a live service.

python benchmarks/model.py [--batches 1,32]

It starts a service on a database of its own, or uses the one at TILEBOOK_URL, and pre-tunes the models' shapes. It
checks their logits and that no lookup misses, and then races a graph-captured decode step against the stock model in
bf16 and against the same fp8 model with its linears on DeepGEMM (sgl-deep-gemm 0.1.4 with apache-tvm-ffi 0.1.11).
"""

import argparse
import contextlib
import copy
import functools
import importlib
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import tilebook
from tilebook.client.engines.transformers import ModelReport, accelerate
from tilebook.client.runtime import session
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.rows.quantize_launch import empty_scales
from tilebook.kernels.rows.quantize_reference import dequantize_activations, dequantize_weights, quantize_reference
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.measure.graphs import Graph, race

DEVICE = "cuda"
# The vocabulary is cut about as much as the depth, so that the bf16 output head keeps its share of a step.
COMMON = {"num_hidden_layers": 4, "vocab_size": 16384, "num_attention_heads": 32, "head_dim": 128}
MODELS = {
    "Qwen3-8B": {"model_type": "qwen3", "hidden_size": 4096, "intermediate_size": 12288, "num_key_value_heads": 8},
    "Qwen3-30B-A3B": {"model_type": "qwen3_moe", "hidden_size": 2048, "num_key_value_heads": 4}
    | {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": True},
}
CONTEXT = 512  # tokens in each sequence's cache
STEPS_PER_GRAPH, ROUNDS, REST_US = 4, 9, 3000
CHECKED_REPLAYS = 200
WARMING_PROCESSES = 6
WAIT_SECONDS = 60

# fp8 activations alone move the logits by several percent. Plain torch shows by how much, and we may add little.
MAX_ERROR_RATIO, MAX_ERROR = 1.3, 0.3

Forwards = dict[str, Callable[..., torch.Tensor]]
"""A module's forward, for each kind of layer in a report."""


class Pair(NamedTuple):
    fast: Any
    report: ModelReport
    stock: Any
    """In bf16, with the dequantised weights of `fast`."""


def make_pair(fields: dict[str, Any]) -> Pair:
    import transformers  # here, because each warming process imports this file

    config = transformers.AutoConfig.for_model(**COMMON | fields)
    with torch.device(DEVICE):
        stock = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    fast = copy.deepcopy(stock)
    report, weights = accelerate(fast, quantize=True), fast.state_dict()
    for name, weight in stock.named_parameters():
        if f"{name}_scale_inv" in weights:
            weight.copy_(dequantize_weights(weights[name], weights[f"{name}_scale_inv"]))
    return Pair(fast, report, stock)


@contextlib.contextmanager
def running_on(forwards: Forwards, pair: Pair) -> Iterator[None]:
    """Swaps the forwards of the fp8 layers, and leaves the rest of the model as it is."""
    kinds = {pair.fast.get_submodule(name): kind for name, kind in pair.report.taken.items() if kind in forwards}
    ours = {module: module.forward for module in kinds}
    for module, kind in kinds.items():
        module.forward = functools.partial(forwards[kind], module)
    yield
    for module, forward in ours.items():
        module.forward = forward


def torch_linear(layer: Any, x: torch.Tensor) -> torch.Tensor:
    weight = dequantize_weights(layer.weight, layer.weight_scale_inv)
    return (dequantize_activations(*quantize_reference(x)) @ weight.T).bfloat16()


def torch_experts(layer: Any, *batch: torch.Tensor) -> torch.Tensor:
    weights = layer.gate_up_proj, layer.gate_up_proj_scale_inv, layer.down_proj, layer.down_proj_scale_inv
    return experts_reference(*batch, *weights).bfloat16()


def deep_gemm(a: tuple[torch.Tensor, ...], b: tuple[torch.Tensor, ...]) -> torch.Tensor:
    library = importlib.import_module("deep_gemm")
    library.set_pdl(True)
    out = a[0].new_empty(len(a[0]), len(b[0]), dtype=torch.bfloat16)
    library.fp8_gemm_nt(a, (b[0].data, b[1].data), out, compiled_dims="nk")
    return out


def deep_gemm_linear(layer: Any, x: torch.Tensor) -> torch.Tensor:
    out = deep_gemm(tilebook.quantize(x.flatten(0, -2)), (layer.weight, layer.weight_scale_inv))
    return out.view(*x.shape[:-1], -1)


TORCH: Forwards = {"linear": torch_linear, "experts": torch_experts}
DEEP_GEMM: Forwards = {"linear": deep_gemm_linear}


def prepare_warming() -> None:
    torch.empty(1, device=DEVICE)
    importlib.import_module("deep_gemm")


def warm_deep_gemm(tokens: int, shape: dict[str, Any]) -> None:
    """It compiles for seconds on each shape, so that is done from many processes while the service tunes."""
    n, k = shape["n"], shape["k"]
    a, b = (torch.empty(rows, k, dtype=torch.float8_e4m3fn, device=DEVICE) for rows in (tokens, n))
    b_scales = torch.empty(n // SCALE_BLOCK, k // SCALE_BLOCK, device=DEVICE)
    deep_gemm((a, empty_scales((tokens, k // SCALE_BLOCK), a.device)), (b, b_scales))


def wait_for(condition: Callable[[], Any], what: str) -> Any:
    deadline = time.monotonic() + WAIT_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.1)
    return value


@contextlib.contextmanager
def service() -> Iterator[Callable[[], str]]:
    """Gives a function that waits for the URL, so that the service starts while the models are built."""
    if url := os.environ.get("TILEBOOK_URL"):
        yield lambda: url
        return
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [sys.executable, "-P", "-m", "tilebook", "serve", "--port", "0"]
        server = subprocess.Popen(command, env=os.environ | {"TILEBOOK_DB": f"sqlite:///{folder}/db"}, stderr=log)
        said = Path(log.name).read_text
        try:
            yield lambda: wait_for(lambda: re.search(r"at (http://\S+)\n", said()), "the service")[1]
        except BaseException:
            print(f"The service's log ends with:\n{said()[-2000:]}", file=sys.stderr)
            raise
        finally:
            server.terminate()
            server.wait()


def pretune(url: str, shapes: list[dict[str, Any]]) -> None:
    with tilebook.Client(url, gpu=torch.cuda.get_device_name()) as client:
        *_, job = client.follow(client.submit(shapes).id)
        if job.status != "done" or job.failed:
            sys.exit(f"the pre-tune ended as {job.status} with {job.failed} failures: {job.message}")
        wait_for(lambda: all(answer.source == "measured" for answer in client.best_configs(shapes)), "the results")
    print(f"pre-tune: {job.timed} problems timed, {job.reused} reused")


@contextlib.contextmanager
def shared_routing(pair: Pair) -> Iterator[None]:
    """Makes `fast` route as `stock` last did. A random router has near ties, which any rounding would flip."""
    chosen: dict[str, Any] = {}
    with contextlib.ExitStack() as hooks:
        for name in (name for name, _ in pair.stock.named_modules() if name.endswith(".mlp.gate")):
            record = pair.stock.get_submodule(name).register_forward_hook
            replace = pair.fast.get_submodule(name).register_forward_hook
            hooks.enter_context(record(lambda *call, name=name: chosen.update({name: call[-1]})))
            hooks.enter_context(replace(lambda *_, name=name: chosen[name]))
        yield


def logit_errors(pair: Pair, tokens: int) -> dict[str, float]:
    """The distance from the dequantised model's logits, relative to their size, over a prompt of so many tokens."""
    prompt, errors = torch.randint(COMMON["vocab_size"], (1, tokens), device=DEVICE), {}
    with shared_routing(pair):
        expected = pair.stock(prompt, use_cache=False).logits.float()
        for name, forwards in ("tilebook", {}), ("deep_gemm", DEEP_GEMM), ("torch", TORCH):
            with running_on(forwards, pair):
                errors[name] = float((pair.fast(prompt, use_cache=False).logits - expected).norm() / expected.norm())
    return errors


class DecodeStep:
    """One new token for each sequence, over a full cache of random keys and values. Every run is the same step."""

    def __init__(self, model: Any, batch: int) -> None:
        config = model.config
        shape = config.num_hidden_layers, 2, batch, config.num_key_value_heads, CONTEXT, config.head_dim
        self.cache = torch.randn(shape, dtype=torch.bfloat16, device=DEVICE)
        self.tokens = torch.randint(config.vocab_size, (batch, 1), device=DEVICE)
        self.rotation = model.model.rotary_emb(self.cache, torch.full_like(self.tokens, CONTEXT - 1))

    def update(self, key: torch.Tensor, value: torch.Tensor, layer: int, *_: object) -> tuple[torch.Tensor, ...]:
        """What attention calls on a transformers cache."""
        keys, values = self.cache[layer]
        keys[:, :, -1:], values[:, :, -1:] = key, value
        return keys, values

    def run(self, model: Any) -> torch.Tensor:
        hidden = model.model.embed_tokens(self.tokens)
        for layer in model.model.layers:
            hidden = layer(hidden, position_embeddings=self.rotation, past_key_values=self)
        return model.lm_head(model.model.norm(hidden))

    def graph(self, model: Any, keep: Callable[[torch.Tensor], object] = lambda _: None) -> Graph:
        """Runs the step once eagerly, which loads its kernels, and then captures it. `keep` gets each run's logits."""
        keep(self.run(model))
        torch.cuda.synchronize()
        graph = Graph(lambda _: keep(self.run(model)), STEPS_PER_GRAPH)
        torch.cuda.synchronize()
        return graph

    def differing_replays(self, model: Any) -> int:
        """How many replays do not give the bits of an eager run."""
        logits: list[torch.Tensor] = []
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):  # torch's default, cuDNN's, rounds differently from run to run
            graph = self.graph(model, logits.append)
        differing = 0
        for _ in range(CHECKED_REPLAYS):
            graph.replay()
            differing += not all(torch.equal(each, logits[0]) for each in logits[1:])
        return differing


def measure(name: str, pair: Pair, batch: int) -> list[str]:
    """Prints one row, and returns what is wrong with it."""
    errors, step = logit_errors(pair, batch), DecodeStep(pair.stock, batch)
    ours = step.graph(pair.fast)
    with running_on(DEEP_GEMM, pair):
        peer = step.graph(pair.fast)
    ours_us, peer_us, bf16_us = map(median, race([ours, peer, step.graph(pair.stock)], ROUNDS, REST_US))
    print(
        f"{name}, batch {batch}: {ours_us:.1f} us a step; DeepGEMM {peer_us:.1f} ({peer_us / ours_us:.3f}x), "
        f"bf16 {bf16_us:.1f} ({bf16_us / ours_us:.3f}x); logit error",
        ", ".join(f"{who} {error:.4f}" for who, error in errors.items()),
    )
    limit = min(MAX_ERROR_RATIO * errors["torch"], MAX_ERROR)
    faults = [f"the logits of {who} are off by {error:.3f}" for who, error in errors.items() if not error <= limit]
    if differing := step.differing_replays(pair.fast):
        faults.append(f"{differing} of {CHECKED_REPLAYS} replays differ from an eager run")
    return [f"{name}, batch {batch}: {fault}" for fault in faults]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--batches", type=lambda text: [int(part) for part in text.split(",")], default=[1, 32])
    batches, began = parser.parse_args().batches, time.monotonic()
    sys.stdout.reconfigure(line_buffering=True)
    torch.manual_seed(0)
    with service() as find_url, multiprocessing.get_context("spawn").Pool(WARMING_PROCESSES) as pool:
        pool.starmap_async(prepare_warming, [()] * WARMING_PROCESSES, chunksize=1)
        pairs = {name: make_pair(fields) for name, fields in MODELS.items()}
        for name, pair in pairs.items():
            print(f"{name}: {pair.report}")
        work = [(batch, shape) for pair in pairs.values() for batch in batches for shape in pair.report.shapes([batch])]
        warming = pool.starmap_async(warm_deep_gemm, [each for each in work if each[1]["op"] == "gemm"], chunksize=1)
        url, shapes = find_url(), [shape for _, shape in work]
        print(f"built after {time.monotonic() - began:.0f} s")
        pretune(url, shapes)
        print(f"tuned after {time.monotonic() - began:.0f} s")
        status = tilebook.use(url, ops={shape["op"] for shape in shapes})
        warming.get(WAIT_SECONDS)
        pool.terminate()  # so that nothing else holds the GPU
        print(f"{status.gpu}: book {status.book_id} ({status.origin}) loaded after {time.monotonic() - began:.0f} s")
        faults = [fault for name, pair in pairs.items() for batch in batches for fault in measure(name, pair, batch)]
        faults += [f"{problem} missed {calls} times" for problem, calls in session.misses().items()]
        if status.origin != "service":
            faults.append("the book did not come from the service")
    if faults:
        sys.exit("\n".join(faults))
    print(f"logits agree and no lookup missed; {time.monotonic() - began:.0f} s in all")


if __name__ == "__main__":
    main()
