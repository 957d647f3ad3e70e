"""A model that was pre-tuned from its config misses nothing, since planner and client derive the same keys."""

import pytest
import torch

import tilebook
from tilebook.client.ops.experts import fp8_experts
from tilebook.client.runtime import session
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books import grids
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import OPS, bucket_of, space_of
from tilebook.tuner.plans import plan_model

HIDDEN, HEADS, HEAD, EXPERTS, TOP_K, WIDTH = 128, 4, 128, 4, 2, 256
CONFIG = {
    "model_type": "qwen3_moe",
    "hidden_size": HIDDEN,
    "num_hidden_layers": 1,
    "num_attention_heads": HEADS,
    "num_key_value_heads": 2,
    "head_dim": HEAD,
    "num_experts": EXPERTS,
    "num_experts_per_tok": TOP_K,
    "moe_intermediate_size": WIDTH,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-6,
    "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]},
}
TP = 2


def pretune(shapes, device):
    book = Book()
    for shape in shapes:
        target = {"gpu": gpu_of(device).name, "space": "triton" if device.type == "cpu" else None}
        problem = make_problem(**vars(shape), **target)
        space = space_of(problem)
        book.add(problem, Entry(space.revision, space.baseline(problem).fields(), 1.0, None))
    session.hold(book)


def run_experts(x, ep):
    """One rank's share: a slice of every expert, or with expert parallelism some whole ones."""
    groups, width = EXPERTS // ep, WIDTH // (TP if ep == 1 else 1)
    gate_up = tilebook.quantize_weights(torch.randn(groups, 2 * width, HIDDEN, device=x.device))
    down = tilebook.quantize_weights(torch.randn(groups, HIDDEN, width, device=x.device))
    weights, ids = torch.rand(len(x), EXPERTS, device=x.device).topk(TOP_K)
    return fp8_experts(x, ids, weights, *gate_up, *down, total_experts=EXPERTS)


def run_rank(x, ep):
    """A decoder layer as a server fuses it. Attention itself is not ours, so the queries stand for its output."""

    def linear(activations, n):
        weights = tilebook.quantize_weights(torch.randn(n, activations[0].shape[1], device=x.device))
        return tilebook.fp8_gemm(*activations, *weights, constant_weights=True)

    heads = HEADS // TP
    qkv = linear(tilebook.rms_norm_quantize(x), (heads + 2) * HEAD).view(len(x), -1, HEAD)
    q, _ = tilebook.rms_norm(qkv[:, :heads]), tilebook.rms_norm(qkv[:, heads : heads + 1])
    normed, residual = tilebook.add_rms_norm(linear(tilebook.quantize(q.flatten(1)), HIDDEN), x)
    tilebook.add_rms_norm(run_experts(normed, ep), residual)


@pytest.mark.parametrize("ep", [1, TP])
def test_a_pretuned_rank_misses_nothing(device, ep):
    x = torch.randn(3, HIDDEN, device=device).bfloat16()
    pretune([each for each in plan_model(CONFIG, TP, ep).shapes([len(x)]) if "triton" in OPS[each.op].spaces], x.device)
    run_rank(x, ep)
    assert session.misses() == {}
    run_experts(torch.cat([x] * 4), ep)
    assert {problem.op for problem in session.misses()} == {"experts"}, "a size that was not tuned must show"


@pytest.mark.parametrize(("tp", "ep"), [(1, 1), (2, 1), (2, 2), (1, 4)])
def test_every_batch_size_rounds_to_a_key_of_the_default_plan(tp, ep):
    planned = [make_problem(**vars(shape), gpu="h100") for shape in plan_model(CONFIG, tp, ep).shapes(ops=["experts"])]
    batches = range(1, grids.TOKENS[-1] * max(1, ep // tp) + 1)
    assert {bucket_of(planned[0]._replace(m=tokens)) for tokens in batches} == set(planned)
