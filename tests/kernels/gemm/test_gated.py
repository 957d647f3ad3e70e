"""The GEMM with an MLP's gate in its epilogue, and the call that chooses between it and two kernels."""

import pytest
import torch

import tilebook
from support.gemms import assert_compiles_cleanly, assert_right
from tilebook import InputError
from tilebook.client.ops.linears import swiglu_op
from tilebook.client.runtime import session
from tilebook.kernels.gemm.hopper.build import GatedBuild
from tilebook.kernels.gemm.hopper.config import GATED_CONFIGS
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch, check_operands
from tilebook.kernels.rows import quantize_launch as quantizer
from tilebook.kernels.rows import quantize_reference as reference
from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.measure.graphs import Graph
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.gemm.workload import GatedWorkload, random_activations, random_weights


def make_tensors(m, n, k, device="cuda"):
    """The gate's sums are of about 1, where SiLU bends."""
    b, b_scales = random_weights(n, k, device)
    return *tilebook.quantize(random_activations(m, k, device=device)), b, b_scales * 2 / k**0.5


def gated(*tensors):
    return check_operands(Kind.DENSE, *tensors, gated=True)


def assert_outputs(outputs, a, a_scales, b, b_scales):
    sums = reference.dequantize_activations(a, a_scales) @ reference.dequantize_weights(b, b_scales).T
    _, scales = reference.quantize_reference(reference.silu_mul_reference(sums))
    torch.testing.assert_close(outputs[1], scales, rtol=0.03, atol=0)
    assert_right(gated(a, a_scales, b, b_scales)._replace(out=outputs[0], out_scales=outputs[1]))


@pytest.fixture(autouse=True)
def fresh_session():
    session.hold()


def test_it_compiles_without_spills_or_serialised_multiplies():
    assert_compiles_cleanly(GatedBuild(Kind.DENSE, GATED_CONFIGS[0]))


@pytest.mark.gpu
@pytest.mark.parametrize("config", GATED_CONFIGS, ids=str)
@pytest.mark.parametrize("num_sms", [132, 6])
@pytest.mark.parametrize(
    ("m", "n", "k"), [(1, 256, 128), (61, 768, 4224), (128, 2304, 640), (131, 512, 256), (1501, 9472, 1024)]
)
def test_it_is_right_and_writes_only_its_outputs(config, num_sms, m, n, k):
    tensors = make_tensors(m, n, k)
    for a_scales in tensors[1], tensors[1].contiguous():
        operands = gated(tensors[0], a_scales, *tensors[2:])
        values, scales = operands.out, operands.out_scales
        padded = scales.as_strided((n // 256, -(-m // 4) * 4), (-(-m // 4) * 4, 1)).fill_(torch.nan)
        values.view(torch.uint8).fill_(0xFF)
        launch(config, operands, Launch(num_sms))
        assert_outputs((values, scales), *tensors)
        assert padded[:, m:].isnan().all()


@pytest.mark.gpu
@pytest.mark.parametrize("config", GATED_CONFIGS, ids=str)
def test_a_chain_gives_the_bits_of_single_launches(config):
    # All calls share A, so one that reads too early or too late sees another call's.
    tensors, xs = make_tensors(700, 7168, 768), [random_activations(700, 768) * (call + 1) for call in range(4)]
    calls = [gated(*tensors) for _ in xs]

    def step(call):
        quantizer.launch(QuantizeConfig(), xs[call], *tensors[:2], pdl=True)
        launch(config, calls[call], Launch(132, constant_weights=True))

    def bits():
        return torch.cat([each.contiguous().view(torch.uint8).flatten() for call in calls for each in call.tensors[4:]])

    for call in range(len(xs)):
        step(call)
        torch.cuda.synchronize()
    singles, graph = bits(), Graph(step, len(xs))
    for _ in range(10):
        for each in calls:
            each.out.view(torch.uint8).fill_(0xFF)
        graph.replay()
        assert torch.equal(bits(), singles)


def test_halves_that_split_a_block_are_refused(device):
    with pytest.raises(
        InputError, match=r"^n: must be a positive multiple of 256, so that both halves are whole blocks"
    ):
        gated(*make_tensors(2, 384, 128, device))


def test_it_is_expected_to_win_only_where_its_tile_fills_the_gpu():
    def chosen(m, n, **target):
        space = space_of(problem := make_problem(m, n, 4096, op="gemm_swiglu", gpu="h100", **target))
        return None if space.expects_loss(problem) else space.predict(problem)

    assert [chosen(1, 28672), chosen(256, 1024)] == [None, None]
    assert chosen(8192, 28672).cluster == 2
    assert chosen(8192, 28672, num_sms=1) in (None, GATED_CONFIGS[0])


@pytest.mark.gpu
def test_the_tuner_checks_it_and_races_two_kernels_that_compute_the_same():
    workload = GatedWorkload(make_problem(300, 1024, 512, op="gemm_swiglu"), 2)
    assert [workload.fault(config) for config in GATED_CONFIGS] == [None, None]
    workload.poison()
    assert workload.verdict()
    workload.alternative()(0)
    assert workload.verdict() is None


def test_the_call_is_right_for_few_rows_and_its_fake_has_the_same_layout(device, exact_rounding):
    tensors = make_tensors(3, 512, 256, device)
    assert_outputs(swiglu_op(*tensors), *tensors)
    torch.library.opcheck(swiglu_op, tensors, test_utils="test_faketensor")


@pytest.mark.gpu
@pytest.mark.parametrize(("invariant", "tuned_ops"), [("0", {"gemm_swiglu"}), ("1", {"gemm", "silu_mul_quantize"})])
def test_many_rows_take_one_kernel_unless_bits_must_not_follow_the_batch(invariant, tuned_ops, monkeypatch):
    monkeypatch.setenv("TILEBOOK_INVARIANT", invariant)
    tensors = make_tensors(8190, 8192, 1024)
    for _ in range(2):  # the second takes the shortcut
        assert_outputs(swiglu_op(*tensors), *tensors)
    assert {choice.problem.op for choice in session.active.choices.values()} == {"quantize", *tuned_ops}
    torch.library.opcheck(swiglu_op, tensors, test_utils="test_faketensor")
