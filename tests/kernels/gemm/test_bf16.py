"""The bf16 GEMM on both back ends, element by element against the reference, and its public call."""

import pytest
import torch

import tilebook
from support.gemms import (
    HOPPER_CONFIGS,
    TRITON_CONFIGS,
    assert_compiles_cleanly,
    assert_right,
    copy_late,
    deepest,
    make_bf16,
)
from tilebook import InputError
from tilebook.client.runtime import session
from tilebook.kernels.gemm.hopper.build import Bf16Build
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.measure.graphs import Graph

BF16, FP32 = torch.bfloat16, torch.float32
# The types of the bias and the output.
FORMS = [(None, BF16), (BF16, BF16), (FP32, FP32)]
# An odd vocabulary with a last k block of 8, aligned rows, a router whose k leaves a split nothing, and one column.
RAGGED = [(3, 9001, 1096), (301, 2120, 1344), (37, 60, 72), (1100, 1, 512)]
CONFIGS = [config for config in HOPPER_CONFIGS if config.unroll == 1] + [deepest(128, 256)]


@pytest.mark.gpu
@pytest.mark.parametrize("config", [*CONFIGS, *TRITON_CONFIGS[2:4]], ids=str)
def test_ragged_shapes(config):
    torch.manual_seed(0)
    for operands in (make_bf16(*shape, *form, device="cuda") for shape in RAGGED for form in FORMS):
        sms = gpu_of(operands.a.device).num_sms
        for num_sms, constant in (sms, True), (sms - 1, False), (9, True):  # 9 leave a cluster of 8 all the tiles
            operands.out.fill_(torch.nan)
            launch(config, operands, Launch(num_sms, pdl=constant, constant_weights=constant))
            assert_right(operands, f"{config} on {num_sms} SMs")


@pytest.mark.parametrize(("config", "form"), [(TRITON_CONFIGS[2], FORMS[1]), (TRITON_CONFIGS[3], FORMS[2])], ids=str)
def test_triton_on_a_small_shape(config, form, device):
    launch(config, operands := make_bf16(19, 67, 72, *form, device=device), Launch(3))
    assert_right(operands)


@pytest.mark.gpu
@pytest.mark.parametrize("config", [deepest(128, 64), deepest(16, 64, swap=True, split_k=4, resident=2)], ids=str)
@pytest.mark.parametrize(("written", "constant_weights"), [("a", True), ("b", False), ("bias", False)])
def test_what_the_kernel_in_front_writes_late_is_seen(config, written, constant_weights):
    operands = make_bf16(16, 16, 256, BF16, device="cuda")
    target = getattr(operands, written).contiguous()
    operands, source = operands._replace(**{written: target}), target.clone()

    def late_write_then_gemm(_):
        target.zero_()
        operands.out.fill_(torch.nan)
        copy_late[(1,)](target, source, source.numel(), 4096)
        launch(config, operands, Launch(gpu_of(target.device).num_sms, constant_weights=constant_weights))

    late_write_then_gemm(0)
    Graph(late_write_then_gemm, 1).replay()
    assert_right(operands, str(config))


@pytest.mark.gpu
def test_unsplit_tiles_give_the_same_bits():
    operands, results = make_bf16(70, 520, 4104, BF16, device="cuda"), []
    for config in (config for config in CONFIGS if config.split_k == 1):
        launch(config, operands, Launch(132))
        results.append(operands.out.clone())
    assert all(torch.equal(each, results[0]) for each in results)


def test_it_compiles_without_spills_or_serialised_multiplies():
    assert_compiles_cleanly(Bf16Build(Kind.DENSE, deepest(16, 64, swap=True, split_k=2, resident=2)))


def test_the_call_is_right_eagerly_and_traced(device):
    session.hold()
    operands = make_bf16(3, 13, 72, FP32, FP32, device=device)

    def call(a):
        return tilebook.bf16_gemm(a, operands.b, bias=operands.bias, out_dtype=FP32, constant_weights=True)

    for each in call, call, torch.compile(call, backend="aot_eager", fullgraph=True):  # the second takes the shortcut
        assert_right(operands._replace(out=each(operands.a)))
    assert call(operands.a[:0]).shape == (0, 13)


@pytest.mark.parametrize(
    ("k", "options", "message"),
    [
        (12, {}, "k: must be a positive multiple of 8"),
        (16, {"out_dtype": torch.float16}, "out_dtype: must be torch.bfloat16 or torch.float32"),
        (16, {"bias": torch.zeros(4)}, "bias: "),
    ],
)
def test_bad_input_is_named(k, options, message, device):
    a, b = (torch.zeros(rows, k, dtype=BF16, device=device) for rows in (2, 3))
    with pytest.raises(InputError, match=f"^{message}"):
        tilebook.bf16_gemm(a, b, **options)
