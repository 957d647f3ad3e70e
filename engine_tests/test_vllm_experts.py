"""Layers of experts from vLLM's own factory. Plain torch stands in for the top-k kernels of its library."""

import pytest
import torch
from test_vllm import CPU, config, fp8  # noqa: F401  # the fixture
from torch.profiler import profile
from vllm_formats import FORMATS, FP8, quantization

# isort: split
from vllm import _custom_ops
from vllm.config import LoRAConfig
from vllm.forward_context import set_forward_context
from vllm.lora.utils import from_layer
from vllm.model_executor.layers.fused_moe import FusedMoEFactory, layer
from vllm.model_executor.layers.fused_moe.config import FusedMoEParallelConfig, RoutedScaleMode
from vllm.model_executor.layers.fused_moe.router import grouped_topk_router
from vllm.model_executor.layers.fused_moe.router.gate_linear import GateLinear
from vllm.model_executor.layers.fused_moe.runner.shared_experts import SharedExperts, SharedExpertsOrder
from vllm.model_executor.layers.linear import ReplicatedLinear
from vllm.model_executor.model_loader.utils import process_weights_after_loading
from vllm.plugins import load_general_plugins
from vllm.v1.worker.workspace import init_workspace_manager, lock_workspace
from vllm_platform import H100OnCpu

from tilebook.client.engines.vllm import api
from tilebook.client.runtime import session
from tilebook.kernels.experts.activation import Activation
from tilebook.kernels.experts.reference import experts_reference
from tilebook.tuner.ops.experts.layers import random_layer

HIDDEN, WIDTH, TOTAL = 256, 128, 8
SCORES = {"softmax": lambda logits: logits.float().softmax(1), "sigmoid": lambda logits: logits.float().sigmoid()}
DEEPSEEK = {"use_grouped_topk": True, "num_expert_group": 4, "topk_group": 2, "scoring_func": "sigmoid"}


@pytest.fixture(autouse=True)
def rank(config, monkeypatch):  # noqa: F811
    """Counts the times that vLLM routes."""
    routed = []

    def kernel(score):
        def top_k(weights, ids, _, logits, renormalize, bias=None, scale=1.0, is_padding=None):
            scores = score(logits)
            ids.copy_((scores if bias is None else scores + bias).topk(ids.shape[1]).indices)
            chosen = scores.gather(1, ids.long())
            weights.copy_(scale * chosen / (chosen.sum(1, keepdim=True) if renormalize else 1))
            if is_padding is not None:
                ids[is_padding] = -1
            routed.append(len(ids))

        return top_k

    def grouped(*arguments, theirs=grouped_topk_router.grouped_topk.__wrapped__, **options):
        routed.append(len(options["hidden_states"]))
        return theirs(*arguments, **options)

    for name, score in SCORES.items():
        monkeypatch.setattr(_custom_ops, f"topk_{name}", kernel(score))
    monkeypatch.setattr(grouped_topk_router, "grouped_topk", grouped)
    monkeypatch.setenv("VLLM_USE_FUSED_MOE_GROUPED_TOPK", "0")
    monkeypatch.setenv("VLLM_DISABLE_SHARED_EXPERTS_STREAM", "1")
    monkeypatch.setattr(H100OnCpu, "supports_fp8", classmethod(lambda _: True))
    monkeypatch.setattr(torch.accelerator, "empty_cache", lambda: None)
    init_workspace_manager(CPU)
    return routed


@pytest.fixture
def build(config):  # noqa: F811
    def build(change=lambda _: None, **options):
        load_general_plugins()
        sizes = {"num_experts": TOTAL, "top_k": 2, "hidden_size": HIDDEN, "intermediate_size": WIDTH}
        runner = FusedMoEFactory(**sizes | {"quant_config": fp8(), "prefix": "layers.0.experts"} | options)
        for weight in runner.parameters():
            if weight.dtype == torch.bfloat16:  # sums of these are exact, so that both sides choose alike
                weight.copy_(torch.randint(-8, 9, weight.shape) / 64)
        if runner.routed_experts.w2_weight.shape[1:] == (HIDDEN, WIDTH) and "quant_config" not in options:
            fill(runner)
        change(runner.routed_experts)
        process_weights_after_loading(torch.nn.ModuleDict({"moe": runner}), config.model_config, CPU)
        return runner

    return build


@pytest.fixture
def run(config):  # noqa: F811
    def run(runner, x, logits, **context):
        with set_forward_context(None, config, **context):
            return runner(x, logits)

    return run


def weights_of(runner):
    names = "w13_weight", "w13_weight_scale_inv", "w2_weight", "w2_weight_scale_inv"
    return [getattr(runner.routed_experts, name) for name in names]


def fill(runner):
    tensors = weights_of(runner)
    for tensor, values in zip(tensors, random_layer(len(tensors[0]), HIDDEN, WIDTH, "cpu"), strict=True):
        tensor.data.copy_(values)


def batch(tokens):
    return torch.randint(-8, 9, (tokens, HIDDEN)) / 16, torch.randn(tokens, TOTAL).float()


def expected(runner, x, logits):
    """By vLLM's own router."""
    weights, ids = runner.router._compute_routing(x, logits, None)
    mapped = ids if runner.expert_map is None else runner.expert_map[ids.long()]
    return experts_reference(x, mapped, weights, *weights_of(runner))


def assert_close(out, right):
    """The interpreter misrounds fp8, twice in a layer. One wrong expert or a lost scale costs a third or more."""
    assert out.dtype == torch.bfloat16
    assert (out - right).norm() < 0.2 * right.norm()


def back_end(runner):
    return type(runner.routed_experts.quant_method.moe_kernel.fused_experts).__name__


def in_parallel(monkeypatch, **sizes):
    plain = dict.fromkeys(("tp_size", "pcp_size", "dp_size", "ep_size", "sp_size"), 1)
    plain |= dict.fromkeys(("tp_rank", "pcp_rank", "dp_rank", "ep_rank"), 0)
    plain |= {"use_ep": False, "all2all_backend": "allgather_reducescatter", "enable_eplb": False}
    monkeypatch.setattr(layer, "make_parallel_config", lambda **_: FusedMoEParallelConfig(**plain | sizes))


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({}, 32),
        ({"renormalize": False, "scoring_func": "sigmoid"}, 32),
        ({"scoring_func": "sigmoid", "bias": True, "routed_scaling_factor": 1.5}, 32),
        (DEEPSEEK | {"bias": True, "routed_scaling_factor": 2.5}, 8),
        (DEEPSEEK | {"scoring_func": "softmax", "renormalize": False}, 8),
    ],
)
def test_we_route_few_tokens_and_vllm_more(build, run, rank, said, options, most):
    bias = torch.rand(TOTAL).float() / 4 if options.pop("bias", False) else None
    runner = build(**options, e_score_correction_bias=bias)
    for tokens in most, most + 1:
        x, logits = batch(tokens)
        right = expected(runner, x, logits)
        rank.clear()
        assert_close(run(runner, x, logits), right)
        assert rank == [tokens] * (tokens > most)
    assert "runs 1 expert layer, 1 router on" in said[0]
    asked = {choice.problem for choice in session.active.choices.values()}
    shapes = {(p.op, p.n, p.k, p.groups, p.variant, p.dtype) for p in asked}
    assert shapes | {shape for shape, *_ in session.active.alternatives} == session.active.ops.op_shapes


@pytest.mark.parametrize("out_dtype", [None, torch.float32])
def test_the_runners_gate_gives_the_logits(build, run, monkeypatch, out_dtype):
    # cuBLAS needs a GPU to give fp32, so the gate runs on our GEMM.
    monkeypatch.setattr("tilebook.tuner.ops.gemm.portable.TritonSpace.expects_loss", lambda *_: False)
    runner, (x, _) = build(gate=GateLinear(HIDDEN, TOTAL, out_dtype=out_dtype)), batch(3)
    right = expected(runner, x, (x.float() @ runner.gate.weight.float().T).to(out_dtype or x.dtype))
    assert_close(run(runner, x, x), right)


@pytest.mark.parametrize("on_its_stream", [False, True])
@pytest.mark.parametrize("tokens", [2, 33])
def test_shared_experts_and_a_scale_on_the_output(build, run, monkeypatch, on_its_stream, tokens):
    shared, events = ReplicatedLinear(HIDDEN, HIDDEN, bias=False, return_bias=False), []
    if on_its_stream:

        def begin(self, x):
            events.append(("begun", len(session.active.choices)))
            self._output[0] = shared(x)
            return True

        order = SharedExpertsOrder.MULTI_STREAM_OVERLAPPED
        monkeypatch.setattr(SharedExperts, "_determine_shared_experts_order", lambda *_: order)
    runner = build(shared_experts=shared, routed_scaling_factor=2.5, routed_scale_mode=RoutedScaleMode.OUTPUT)
    if on_its_stream:
        monkeypatch.setattr(SharedExperts, "maybe_forward_async", begin)
        monkeypatch.setattr(SharedExperts, "wait", lambda _: events.append(("awaited", len(session.active.choices))))
    x, logits = batch(tokens)
    routed = 2.5 * expected(runner, x, logits)
    shared.weight.mul_(float(routed.norm() / shared(x).norm()))
    assert_close(run(runner, x, logits), routed + shared(x))
    assert events == [("begun", 0), ("awaited", 1)] * on_its_stream


@pytest.mark.parametrize("tokens", [4, 33])
def test_under_expert_parallelism_with_padding_and_after_a_reload(build, run, monkeypatch, tokens):
    in_parallel(monkeypatch, ep_size=2, ep_rank=1, use_ep=True)
    runner, (x, logits) = build(), batch(tokens)
    assert runner.expert_map.tolist() == [-1] * 4 + [0, 1, 2, 3]
    padding = torch.arange(tokens + 3) >= tokens - 1
    for _ in range(2):
        assert_close(run(runner, x, logits, is_padding=padding), expected(runner, x, logits) * ~padding[:tokens, None])
        fill(runner)
    assert not run(runner, x, logits, is_padding=torch.ones_like(padding)).any()


def test_the_output_is_written_where_vllm_returns_it(build, run, monkeypatch):
    from tilebook.client.engines.vllm import experts

    runner, written = build(apply_router_weight_on_input=True, top_k=1), []
    monkeypatch.setattr(experts, "mapped_experts", lambda *_, out, **__: written.append(out.data_ptr()))
    assert [run(runner, *batch(33)).data_ptr()] == written


def test_a_second_pass_over_the_weights_changes_nothing(build, run):
    runner, (x, logits) = build(), batch(2)
    for name in "w13_weight_scale_inv", "w2_weight_scale_inv":
        setattr(runner.routed_experts, name, torch.nn.Parameter(getattr(runner.routed_experts, name) * 2, False))
    runner.routed_experts.quant_method.process_weights_after_loading(runner.routed_experts)
    assert_close(run(runner, x, logits), expected(runner, x, logits))


def test_vllm_routes_while_it_captures_the_choices(build, run):
    runner, captured, (x, logits) = build(), [], batch(2)
    runner.router.set_capture_fn(captured.append)
    assert_close(run(runner, x, logits), expected(runner, x, logits))
    assert captured[0].tolist() == logits.topk(2).indices.tolist()


def test_vllms_locked_workspace_has_room_for_a_batch_that_goes_its_way(build, run, monkeypatch):
    runner, (x, logits) = build(), batch(4)
    run(runner, x, logits)
    lock_workspace()
    run(runner, *batch(5))
    runner.router.set_capture_fn(lambda _: None)
    assert_close(run(runner, x, logits), expected(runner, x, logits))


@pytest.mark.parametrize("through_modular_kernel", [False, True])
def test_the_run_that_sizes_the_kv_cache_sees_the_scratch_of_tritons_experts(build, run, through_modular_kernel):
    def sizes_allocated(tokens):
        with profile(record_shapes=True) as profiler:
            run(runner, *batch(tokens))
        return [tuple(event.concrete_inputs[1]) for event in profiler.events() if event.name == "aten::new_empty"]

    runner = build()
    if through_modular_kernel:
        runner.router.set_capture_fn(lambda _: None)
    assert (5, 2, max(2 * WIDTH, HIDDEN)) in sizes_allocated(5)
    assert (5, 2, max(2 * WIDTH, HIDDEN)) not in sizes_allocated(5)


class Punica:
    """Stands in for vLLM's LoRA kernels: every token uses adapter 0."""

    def add_lora_linear(self, y, x, a, b, scale, *_, **__):
        y += (x.float() @ a[0][0, 0].float().T @ b[0][0, 0].float().T * scale).to(y.dtype)


def test_a_lora_that_wraps_the_gate_after_loading_counts_at_every_size(build, run):
    lora = LoRAConfig(target_modules=["gate"], lora_dtype=torch.bfloat16, max_lora_rank=8)
    runner, (x, _) = build(gate=GateLinear(HIDDEN, TOTAL)), batch(33)
    runner.gate = gate = from_layer(runner.gate, 1, lora, [], None)
    gate.set_mapping(Punica())
    gate.set_lora(0, torch.randn(8, HIDDEN) / 4, torch.randn(TOTAL, 8))
    right = expected(runner, x, gate(x)[0])
    for tokens in 33, 32, 1:
        assert_close(run(runner, x[:tokens], x[:tokens]), right[:tokens])
    assert back_end(runner) == "TilebookExperts"


@pytest.mark.parametrize(
    "change",
    [
        lambda runner: runner.gate.register_forward_hook(lambda _, __, out: (-out[0], None)),
        lambda runner: setattr(runner.gate, "forward", lambda x: (-x @ runner.gate.weight.T, None)),
        lambda runner: setattr(runner.router, "renormalize", False),
    ],
    ids=["hook", "forward", "rule"],
)
def test_no_choice_outlives_a_change_to_the_router(build, run, change):
    runner, (x, _) = build(gate=GateLinear(HIDDEN, TOTAL)), batch(3)
    change(runner)
    assert_close(run(runner, x, x), expected(runner, x, runner.gate(x)[0]))


@pytest.mark.parametrize("attribute", ["capture_fn", "scoring_func"])
def test_a_router_that_lacks_an_attribute_is_left_at_the_start(build, said, monkeypatch, attribute):
    def factory(theirs=FusedMoEFactory, **options):
        delattr((runner := theirs(**options)).router, attribute)
        return runner

    monkeypatch.setitem(globals(), "FusedMoEFactory", factory)
    runner = build()
    assert "Tilebook has disabled its routing part" in said[0]
    assert attribute in said[0]
    assert (back_end(runner), "_forward_impl" in vars(runner)) == ("TilebookExperts", False)


def test_experts_with_a_hook_on_their_rows_go_to_vllms_triton_kernels(build, run, monkeypatch):
    runner, hooks = build(), []
    # Its kernels need a GPU, so this sees only that they are reached with the hook.
    monkeypatch.setattr(api.TritonExperts, "apply", lambda self, **_: hooks.append(self.post_gemm2_hook))
    runner.routed_experts.quant_method.moe_kernel.fused_experts.post_gemm2_hook = print
    for tokens in 33, 2:
        run(runner, *batch(tokens))
    assert hooks == [print, print]


@pytest.mark.parametrize("load_format", ["auto", "ipc_cache"])
def test_a_weight_cache_matches_stocks_only_where_the_layout_is_stocks(build, config, load_format):  # noqa: F811
    def key():
        return api.WeightCacheKey.from_model_config(config.model_config, 1, 0, cache_config=config.cache_config)

    config.load_config.load_format, stock = load_format, key()
    load_general_plugins()
    before, runner = key(), build()
    assert (before == stock) == (key() == stock) == (back_end(runner) != "TilebookExperts") == (load_format != "auto")


def test_weights_on_the_input_are_applied_once(build, run, said):
    runner, (x, logits) = build(top_k=1, renormalize=False, apply_router_weight_on_input=True), batch(3)
    weights, ids = logits.softmax(1).topk(1)
    right = experts_reference(x * weights.bfloat16(), ids, torch.ones(3, 1), *weights_of(runner))
    assert_close(run(runner, x, logits), right)
    assert "vLLM routes, since the router's weights scale" in said[0]


def test_a_models_own_routing_is_kept(build, run, said):
    def worst(hidden_states, gating_output, topk, renormalize):
        return (-gating_output).topk(topk)

    runner, (x, logits) = build(custom_routing_function=worst), batch(3)
    assert_close(run(runner, x, logits), expected(runner, x, logits))
    assert "its router is a CustomRoutingRouter" in said[0]


def test_balanced_experts_keep_vllms_routing(build, said):
    assert back_end(build(enable_eplb=True, num_redundant_experts=2)) == "TilebookExperts"
    assert "it balances the experts' load" in said[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"activation": "swigluoai"}, "interleaved"),
        ({"swiglu_alpha": 2.0}, "silu with an alpha"),
        ({"activation": "gelu", "change": lambda experts: setattr(experts, "swiglu_limit", 7.0)}, "takes no limit"),
        ({"intermediate_size": 192}, "not for blocks of 128x128"),  # vLLM refines them
    ],
)
def test_other_experts_are_left(build, said, options, cause):
    assert back_end(build(**options)) == "TritonExperts"
    assert cause in said[0]


def test_fp8_experts_with_biases_and_a_clamp_that_the_model_sets_late(build, run):
    runner, (x, logits) = build(lambda experts: setattr(experts, "swiglu_limit", 0.1), has_bias=True), batch(3)
    (weights, ids), layer = runner.router._compute_routing(x, logits, None), runner.routed_experts
    right = experts_reference(
        x, ids, weights, *weights_of(runner), layer.w13_bias, layer.w2_bias, Activation(limit=0.1)
    )
    assert (run(runner, x, logits) - right).norm() < 0.01 * right.norm()
    assert "experts_block" in {each.op for each in session.active.ops.op_shapes}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda vllm, _: setattr(vllm, "lora_config", LoRAConfig()), "LoRA is on"),
        (lambda vllm, _: setattr(vllm.kernel_config, "moe_backend", "triton"), "--moe-backend is triton"),
        (lambda vllm, _: setattr(vllm.model_config, "dtype", torch.float16), "fp16, not bf16"),
        (lambda _, patch: patch.setenv("TILEBOOK_SKIP", "experts"), "TILEBOOK_SKIP names experts"),
        (lambda vllm, _: setattr(vllm.load_config, "load_format", "ipc_cache"), "shared with another process"),
        (lambda vllm, _: setattr(vllm.load_config, "load_format", "model_share"), "shared with another process"),
        (lambda vllm, _: object.__setattr__(vllm, "model_share_config", object()), "shared with another process"),
        (lambda _, patch: patch.delattr(FusedMoEParallelConfig, "use_ag_rs_all2all_kernels"), "has moved"),
    ],
)
def test_settings_that_leave_the_experts(build, config, monkeypatch, said, change, cause):  # noqa: F811
    change(config, monkeypatch)
    assert back_end(build()) == "TritonExperts"
    assert cause in said[-1]


@pytest.mark.parametrize(
    ("backend", "taken"), [("allgather_reducescatter", True), ("flashinfer_nvlink_one_sided", False)]
)
def test_the_all_to_all_back_end_decides(monkeypatch, backend, taken):
    in_parallel(monkeypatch, dp_size=2, ep_size=2, use_ep=True, all2all_backend=backend)
    load_general_plugins()
    runner = FusedMoEFactory(TOTAL, 2, HIDDEN, WIDTH, quant_config=fp8(), prefix="layers.0.experts")
    assert (runner.routed_experts.quant_method.experts_cls.__name__ == "TilebookExperts") == taken


@pytest.mark.parametrize("name", ["fp8", "fp8 dynamic", "static", "channel", "modelopt"])
def test_scales_for_tensors_and_channels(build, run, name):
    wide = []

    def fill(layer):
        for stack in "w13", "w2":
            weight, scales = (getattr(layer, f"{stack}_weight{end}") for end in ("", "_scale"))
            weight.data = (100 * torch.randn(weight.shape)).clamp(-448, 448).to(FP8)
            scales.uniform_(0.5, 1.5).div_(100 * weight.shape[-1] ** 0.5)
            wide.append((weight.float().view(scales.numel(), -1) * scales.view(-1, 1)).view(weight.shape))
            if (scale := getattr(layer, f"{stack}_input_scale", None)) is not None:
                scale.fill_(0.05)

    runner, (x, logits) = build(fill, quant_config=quantization(FORMATS[name])), batch(3)
    assert back_end(runner) == "TilebookExperts"
    weights, ids = runner.router._compute_routing(x, logits, None)
    gate, up = torch.einsum("tenk,tk->ten", wide[0][ids.long()], x.float()).chunk(2, -1)
    right = torch.einsum("tekn,ten,te->tk", wide[1][ids.long()], torch.nn.functional.silu(gate) * up, weights)
    assert_close(run(runner, x, logits), right)
    assert "experts_rowwise" in {each.op for each in session.active.ops.op_shapes}
