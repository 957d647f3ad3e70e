"""Sample launches of every kernel. Between them, a kernel's builds take each of its compile-time branches.

A kernel is named as its revision is in `kernels/revisions.py`. One that has no key has no revision there.
"""

from itertools import product

import torch
from mock_gpu import DEVICE

from tilebook.kernels import formats
from tilebook.kernels.attention import (
    baseline_launch,
    decode_launch,
    matmul_launch,
    rope_launch,
    softmax_launch,
    transpose_launch,
)
from tilebook.kernels.attention.decode_config import DecodeConfig, Heads
from tilebook.kernels.attention.matmul_config import MatmulConfig
from tilebook.kernels.attention.rope_config import RopeConfig
from tilebook.kernels.attention.transpose_config import TransposeConfig
from tilebook.kernels.experts import launch as experts_launch
from tilebook.kernels.experts import operands as experts_operands
from tilebook.kernels.experts.activation import GPT_OSS, Activation
from tilebook.kernels.experts.hopper import launch as hopper_experts
from tilebook.kernels.experts.hopper.build import MainBuild
from tilebook.kernels.experts.hopper.config import BLOCK_MS, HopperExpertsConfig
from tilebook.kernels.experts.portable.config import TritonExpertsConfig
from tilebook.kernels.experts.repack import as_repacked
from tilebook.kernels.experts.routing import RouteConfig, Rule
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.gemm import launch as gemm_launch
from tilebook.kernels.gemm.hopper.config import GATED_CONFIGS, HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Launch, check_bf16, check_operands, check_rowwise
from tilebook.kernels.gemm.portable.config import TritonConfig
from tilebook.kernels.rows import quantize_launch
from tilebook.kernels.rows.config import NormConfig, RowConfig, RowQuantizeConfig
from tilebook.kernels.rows.launch import launch as step_launch
from tilebook.kernels.rows.operands import check_operands as check_step
from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.kernels.rows.steps import NORMS, ROWWISE, STATIC, STEPS, Step

BF16, FP16, FP32, FP8 = torch.bfloat16, torch.float16, torch.float32, torch.float8_e4m3fn
TOKENS = 1, 37, 300, 4100
LAUNCHES = Launch(132), Launch(77, pdl=False), Launch(132, constant_weights=True)

KERNELS = {}
"""For each kernel, its room and a function that launches its samples."""


def kernel(name, room):
    return lambda function: KERNELS.setdefault(name, (room, function))[1]


def empty(*shape, dtype=BF16):
    return torch.empty(shape, dtype=dtype, device=DEVICE)


def gemm_operands(kind, m, n=7168, k=2048, column_major=True, gated=False):
    groups = () if kind is Kind.DENSE else (4,)
    rows = (*groups, m) if kind is Kind.MASKED else (m,)
    shape = *rows, k // 128
    a_scales = quantize_launch.empty_scales(shape, DEVICE) if column_major else empty(*shape, dtype=FP32)
    b, b_scales = empty(*groups, n, k, dtype=FP8), empty(*groups, n // 128, k // 128, dtype=FP32)
    routing = empty(m if kind is Kind.CONTIGUOUS else 4, dtype=torch.int32) if groups else None
    return check_operands(kind, empty(*rows, k, dtype=FP8), a_scales, b, b_scales, routing=routing, gated=gated)


def block_gemm(kind, config):
    for m, (n, k), how in product(TOKENS, ((7168, 2048), (512, 16384)), LAUNCHES):
        gemm_launch.launch(config, gemm_operands(kind, m, n, k, column_major=m != 37), how)


def rowwise_gemm(config):
    for m, bias, how in product(TOKENS, (None, BF16, FP32), LAUNCHES):
        a, b = empty(m, 2064, dtype=FP8), empty(4104, 2064, dtype=FP8)
        a_scales, b_scales = (empty(len(each) if bias else 1, dtype=FP32) for each in (a, b))
        operands = check_rowwise(a, a_scales, b, b_scales, bias=bias and empty(4104, dtype=bias))
        gemm_launch.launch(config, operands, how)


def bf16_gemm(config):
    forms = (4104, None, BF16), (61, BF16, BF16), (128256, FP32, FP32)
    for m, (n, bias, out_dtype), how in product(TOKENS, forms, LAUNCHES):
        operands = check_bf16(empty(m, 2056), empty(n, 2056), None, bias and empty(n, dtype=bias), out_dtype)
        gemm_launch.launch(config, operands, how)


@kernel("HOPPER_GEMM", "gemm")
def _():
    block_gemm(Kind.DENSE, HopperConfig(128, 256, 4, multicast_operand="b", unroll=2))  # two subtiles, stored late
    block_gemm(Kind.DENSE, HopperConfig(64, 40, 4, multicast_operand="a", resident=2))  # an odd count of fragments
    block_gemm(Kind.DENSE, HopperConfig(64, 160, 4, split_k=2))  # reaches into several blocks of scales
    block_gemm(Kind.DENSE, HopperConfig(16, 64, 4, swap=True, split_k=4, resident=2, unroll=4))
    block_gemm(Kind.CONTIGUOUS, HopperConfig(64, 128, 4, unroll=2))
    block_gemm(Kind.MASKED, HopperConfig(256, 64, 4))


def hopper_tiles():
    """Launches every tile of the Hopper GEMM. They are too many to compile, so it yields what shapes their code."""
    sides, operands = (64, 128, 192, 256), gemm_operands(Kind.DENSE, 300)
    tiles = [(x, y, False) for x in sides for y in range(8, 257, 8)]
    tiles += [(y, x, True) for x in sides for y in range(8, 65, 8)]
    for (block_m, block_n, swap), unroll, resident, split_k in product(tiles, (1, 2), (1, 2, 3), (1, 2)):
        config = HopperConfig(block_m, block_n, 2, swap=swap, split_k=split_k, resident=resident, unroll=unroll)
        if not config.fault(Kind.DENSE, 132):
            gemm_launch.launch(config, operands, Launch(132))
            built = config.compiled
            subtiles = built.x_subtiles, built.y_subtiles
            yield built.registers, built.overlaps, built.late_store, *subtiles, built.store_columns


@kernel("HOPPER_ROWWISE_GEMM", "gemm")
def _():
    rowwise_gemm(HopperConfig(128, 256, 4, multicast_operand="a"))
    rowwise_gemm(HopperConfig(64, 40, 4, unroll=2))
    rowwise_gemm(HopperConfig(16, 64, 4, swap=True, split_k=2))


@kernel("HOPPER_GATED_GEMM", "gemm")
def _():
    for config, m, how in product(GATED_CONFIGS, TOKENS, LAUNCHES):
        gemm_launch.launch(config, gemm_operands(Kind.DENSE, m, gated=True), how)


@kernel("HOPPER_BF16_GEMM", "gemm")
def _():
    bf16_gemm(HopperConfig(128, 64, 4, multicast_operand="a"))
    bf16_gemm(HopperConfig(16, 64, 4, swap=True, split_k=2, resident=2))


@kernel("TRITON_BF16_GEMM", "gemm")
def _():
    bf16_gemm(TritonConfig(64, 64, 3, 4))
    bf16_gemm(TritonConfig(16, 64, 3, 4, swap=True))


@kernel("TRITON_GEMM", "gemm")
def _():
    block_gemm(Kind.DENSE, TritonConfig(64, 128, 3, 4))
    block_gemm(Kind.DENSE, TritonConfig(16, 256, 3, 8, swap=True))
    block_gemm(Kind.CONTIGUOUS, TritonConfig(16, 64, 3, 4, swap=True))
    block_gemm(Kind.MASKED, TritonConfig(16, 256, 3, 8))


@kernel("TRITON_ROWWISE_GEMM", "gemm")
def _():
    rowwise_gemm(TritonConfig(64, 64, 3, 4))
    rowwise_gemm(TritonConfig(16, 64, 3, 4, swap=True))


@kernel("ZERO_PADDING", "gemm")
def _():
    from tilebook.deep_gemm.padding import _plan as plan_padding  # here, since it loads Dynamo, which takes seconds

    for m in TOKENS:
        plan_padding(empty(m, 7168), empty(m, dtype=torch.int32), pdl=True).launch()


def expert_operands(m, per_channel=False, mapped=False, ids=torch.int32, weights=FP32):
    experts, hidden, width = 16, 2048, 768
    shapes = [(experts, n, k) for n, k in ((2 * width, hidden), (hidden, width))]
    gate_up, down = (empty(*shape, dtype=FP8) for shape in shapes)
    scales = [empty(e, *((n, 1) if per_channel else (n // 128, k // 128)), dtype=FP32) for e, n, k in shapes]
    routing = empty(m, 8, dtype=ids), empty(m, 8, dtype=weights)
    expert_map = empty(128, dtype=torch.int32) if mapped else None
    return experts_operands.check_operands(
        empty(m, hidden), *routing, gate_up, scales[0], down, scales[1], expert_map=expert_map
    )


def expert_layers(configs, per_channel):
    for config, m, num_sms in product(configs, TOKENS, (132, 77)):
        experts_launch.launch(config, expert_operands(m, per_channel), num_sms)
        experts_launch.launch(config, expert_operands(m, per_channel, True, torch.int64, BF16), num_sms)


HOPPER_EXPERTS = HopperExpertsConfig(16, split_k=4, ahead_kb=256, up_depth=6), HopperExpertsConfig(128, span=2)
TRITON_EXPERTS = TritonExpertsConfig(16, 3, 4), TritonExpertsConfig(64, 3, 8)

kernel("HOPPER_EXPERTS", "experts")(lambda: expert_layers(HOPPER_EXPERTS, per_channel=False))
kernel("TRITON_EXPERTS", "experts")(lambda: expert_layers(TRITON_EXPERTS, per_channel=False))
kernel("TRITON_ROWWISE_EXPERTS", "experts")(lambda: expert_layers(TRITON_EXPERTS[:1], per_channel=True))


def is_left_uncompiled(build):
    """Tall tiles of bf16 rows take 10 s each, and repeat a short one's code for more sizes. Their headers stand in."""
    return isinstance(build, MainBuild) and build.pipeline.format.bits != 8 and build.block_m > 16


def ragged_layers(*formats):
    experts, hidden, width = (16, 2944, 384) if len(formats) > 1 else (16, 2880, 736)
    for format, activation, m in product(formats, (GPT_OSS, Activation("relu2"), Activation("gelu")), TOKENS):
        fields = []
        for parts, n, k in (1 + activation.gated, width, hidden), (1, hidden, width):
            rows, columns = format.scales_shape(n, k)
            dtype = {8: FP8, 16: BF16, 4: torch.uint8}[format.bits]
            scale_dtype = {"fp32": FP32, "bf16": BF16, "e8m0": torch.uint8}[format.scale_dtype]
            scales = format.scale_block and empty(experts, parts * rows, columns, dtype=scale_dtype)
            fields += empty(experts, parts * n, k >> (format.bits == 4), dtype=dtype), scales
        biases = [empty(*each.shape[:2]) if activation == GPT_OSS else None for each in fields[::2]]
        layer = as_repacked(Weights(*fields, *biases, activation))
        batch = empty(m, hidden), empty(m, 4, dtype=torch.int32), empty(m, 4, dtype=FP32)
        taller = (HopperExpertsConfig(block_m, span=2) for block_m in BLOCK_MS[format.bits][1:])
        for config in HopperExpertsConfig(16, split_k=4, ahead_kb=256, up_depth=8, down_split=2), *taller:
            experts_launch.launch(config, experts_operands.check_operands(*batch, **layer._asdict()), 132)


kernel("BLOCK_EXPERTS", "experts")(lambda: ragged_layers(formats.FP8_BLOCK))
kernel("HOPPER_ROWWISE_EXPERTS", "experts")(lambda: ragged_layers(formats.FP8_PER_CHANNEL))
kernel("BF16_EXPERTS", "experts")(lambda: ragged_layers(formats.BF16))
kernel("MXFP4_EXPERTS", "experts")(lambda: ragged_layers(formats.MXFP4))
kernel("INT4_EXPERTS", "experts")(lambda: ragged_layers(formats.INT4_GROUPS[32], formats.INT4_GROUPS[128]))


@kernel("ROUTING", "experts")
def _():
    grouped = Rule(8, sigmoid=True, groups=8, top_groups=4, scale=2.5)
    for m in TOKENS:
        routers = [
            experts_operands.Router(Rule(8), empty(m, 128)),
            experts_operands.Router(grouped, empty(m, 256, dtype=FP32), bias=empty(256, dtype=FP32)),
            experts_operands.Router(
                Rule(8), empty(m, 128), padding=empty(m, dtype=torch.bool), config=RouteConfig(True)
            ),
        ]
        for router in routers:
            hopper_experts.launch(HOPPER_EXPERTS[0], expert_operands(m), 132, router)


@kernel("NORM", "rows")
def _():
    cases = [
        ("add_layernorm_quantize", NormConfig(256, 4, early=True), BF16, 768),
        ("layernorm", NormConfig(128, 2, rows=2, evict=True), FP16, 250),
        ("add_layernorm_quantize", NormConfig(512, 4, loop=True), BF16, 2048),
        ("layernorm", NormConfig(512, 4, loop=True), FP32, 2048),
        ("rmsnorm", NormConfig(512, 4, loop=True, evict=True), BF16, 2048),
        ("add_rmsnorm", NormConfig(1024, 4), BF16, 2048),
        ("rmsnorm_quantize", NormConfig(256, 4, rows=2), BF16, 512),
    ]
    for (op, config, dtype, n), m in product(cases, TOKENS):
        form, x = NORMS[op], empty(m, 2 * n, dtype=dtype)[:, :n]
        weight, bias = empty(n, dtype=dtype), empty(n, dtype=dtype) if form.centered else None
        mean, rstd = (empty(m, dtype=FP32) if form.centered else None for _ in range(2))
        step_launch(config, check_step(form, x, empty(m, n, dtype=dtype), weight, None, 1e-6, bias, mean, rstd), True)


@kernel("QUANTIZE", "rows")
def _():
    for (dtype, gated), m in product(((BF16, False), (FP32, False), (FP16, True)), TOKENS):
        x = empty(m, 4096, dtype=dtype)
        quantize_launch.launch(QuantizeConfig(), x, *quantize_launch.empty_quantized(x, gated), pdl=True)


@kernel("ROWWISE_QUANTIZE", "rows")
def _():
    for (dtype, gated), m, static in product(((BF16, False), (FP16, True)), TOKENS, (False, True)):
        scale = empty(1, dtype=FP32) if static else None
        step = Step(gate="silu" * gated, packed=gated, quantize=STATIC if static else ROWWISE)
        step_launch(RowQuantizeConfig(1024, 4), check_step(step, empty(m, 4128, dtype=dtype), scale=scale), pdl=True)


@kernel("FUSED_NORM", "rows")
def _():
    cases = [
        ("add_rmsnorm1p_quantize_keep", NormConfig(1024, 4, early=True)),
        ("rmsnorm_quantize_rowwise", NormConfig(1024, 4, early=True)),
        ("add_rmsnorm_quantize_rowwise_keep", NormConfig(2048, 8, rows=2)),
        ("rmsnorm1p_quantize_rowwise", NormConfig(512, 4, loop=True)),
        ("add_rmsnorm_quantize_static", NormConfig(2048, 8)),
    ]
    for (name, config), m in product(cases, TOKENS):
        x, residual, scale = empty(m, 2048), empty(m, 4096)[:, :2048], empty(1, dtype=FP32)
        step_launch(config, check_step(STEPS[name], x, residual, empty(2048), scale, 1e-6), pdl=True)


@kernel("GATE", "rows")
def _():
    names = "rmsnorm_silu_gate_quantize_keep", "sigmoid_gate_quantize", "gelu_mul_quantize", "gelu_tanh_mul"
    for step, m in product(map(STEPS.get, names), TOKENS):
        x, gate = empty(m, 4096).chunk(2, 1)
        step_launch(QuantizeConfig(), check_step(step, x, gate, empty(128) if step.norm else None, eps=1e-6), pdl=True)


@kernel("ROPE", "attention")
def _():
    for m in TOKENS:
        q, k, v = empty(m, 48, 128).split([32, 8, 8], 1)
        scale, positions = empty(1, dtype=FP32), empty(m, dtype=torch.int64)
        plain = rope_launch.Operands(q, k, None, None, positions, empty(8192, 64), empty(*q.shape), empty(*k.shape))
        cached = plain._replace(q_weight=empty(128), k_weight=empty(128), table=empty(8192, 128), v=v, slots=positions)
        fp8 = cached._replace(q_out=empty(*q.shape, dtype=FP8), q_scale=scale, k_scale=scale, v_scale=scale)
        by_token = plain._replace(positions=None, table=empty(m, 128, dtype=FP32), sines=empty(m, 128, dtype=FP32))
        for operands, neox, fp8_cache in (
            (plain, False, False),
            (cached._replace(cache=empty(64, 8, 16, 256)), True, False),
            (fp8._replace(cache=empty(64, 8, 16, 256, dtype=FP8)), True, True),
            (by_token, True, False),
        ):
            rope = rope_launch.check_operands(operands, neox, fp8_cache)
            rope_launch.launch(RopeConfig(), rope, operands, eps=1e-6, offset=0.0, pdl=True)


@kernel("DECODE_ATTENTION", "attention")
def _():
    forms = Heads(32, 8, 128), Heads(12, 2, 64, "fp8", queries=7)  # a thread merges one packet, and three in two passes
    for heads, config, m in product(forms, (DecodeConfig(), DecodeConfig(resident=2, buffer_kb=96)), (1, 300)):
        dtype, scale = FP8 if heads.dtype == "fp8" else BF16, empty(heads.kv_heads, dtype=FP32)
        q = empty(m * heads.queries, heads.q_heads, heads.size, dtype=dtype)
        cache = empty(64, 48, heads.kv_heads, 2 * heads.size, dtype=dtype).transpose(1, 2)
        table, lengths, out = empty(m, 20, dtype=torch.int32), empty(m, dtype=torch.int32), empty(*q.shape)
        operands = decode_launch.Operands(
            q, cache, table, lengths, None, None, scale, scale, scale, decode_launch.new_workspace(DEVICE), out
        )
        decode_launch.launch(config, operands, decode_launch.Options(queries=heads.queries, window=500, early=True))


@kernel("MATMUL", "attention")
def _():
    for m, n in product(TOKENS, (1024, 1001)):
        a, b = empty(m, 512, dtype=FP16), empty(512, n, dtype=FP16)
        matmul_launch.launch(MatmulConfig(64, 32, 32, 3, 4), a, b, matmul_launch.empty_product(a, b), pdl=True)


@kernel("SOFTMAX", "attention")
def _():
    cases = (RowConfig(256, 4, rows=2), FP16, 704), (RowConfig(512, 4, loop=True), FP32, 1001)
    for (config, dtype, n), m, causal in product(cases, (1, 37, 300), (False, True)):
        softmax_launch.launch(config, softmax_launch.check_operands(empty(m, n, dtype=dtype), 0.125, causal), pdl=True)


@kernel("TRANSPOSE", "attention")
def _():
    for m, (n, dtype) in product(TOKENS, ((1024, FP16), (1001, FP32))):
        x = empty(m, n, dtype=dtype)
        transpose_launch.launch(TransposeConfig(64, 32), x, transpose_launch.empty_transposed(x), pdl=True)


@kernel("ATTENTION_BASELINE", "attention")
def _():
    x = empty(512, 64, dtype=FP16)
    baseline_launch.STEPS.causal_softmax(baseline_launch.STEPS.matmul(x, baseline_launch.STEPS.transpose(x)), 0.125)
