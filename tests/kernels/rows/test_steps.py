"""The steps that an engine's plug-in puts between GEMMs, against torch's own ops."""

import pytest
import torch
from torch.nn import functional

from support.norms import assert_close, assert_quantized
from tilebook.client.ops import fused
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.config import NormConfig
from tilebook.kernels.rows.steps import BLOCK, ROWWISE, STEPS
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops.expected import ExpectedRowFp8
from tilebook.tuner.ops.rows.keys import key_of, step_of
from tilebook.tuner.ops.rows.workload import StepWorkload

pytestmark = pytest.mark.usefixtures("exact_rounding")

EPS = 0.5
ACTIVATE = {
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
}


def rows(m, n, device):
    """With a gap after each, as in a slice of a GEMM's output."""
    return (torch.randn(m, n + 64, device=device) * 2 + 0.5).bfloat16()[:, 64:]


def problem_of(step, m, n):
    op, variant = key_of(step)
    return make_problem(m, n, op=op, variant=variant, gpu="h100", dtype="bf16")


@pytest.mark.parametrize("name", [name for name, step in STEPS.items() if not step.centered])
def test_each_step_writes_what_it_names(name, device):
    step = STEPS[name]
    n = 256 + step.width_multiple * (8 if step.width_multiple == 1 else 1)  # the last block is as short as it may be
    for _ in range(2):  # the second call takes the shortcut
        x, other, scale = rows(3, n, device), rows(3, n, device), torch.full((), 2**-7, device=device)
        weight = rows(1, 128 if step.gate else n, device)[0] if step.norm else None
        first = torch.cat([other, x], 1) if step.packed else x
        outputs = list(fused.step(name, first, None if step.packed else other, weight, scale, EPS))
        if step.add:
            x = x + other
            assert torch.equal(outputs.pop(), x)
        expected = x.float()
        if step.norm:
            heads = expected.unflatten(1, (-1, len(weight)))
            expected = functional.rms_norm(heads, weight.shape, weight.float() + step.offset, EPS).flatten(1)
        if step.gate:
            expected = expected * ACTIVATE[step.gate](other.float())
        if step.writes_float:
            assert_close(outputs.pop(0), expected)
        if step.quantize == BLOCK:
            assert_quantized(*outputs, expected)
        elif step.quantize:
            given = None if step.quantize == ROWWISE else scale
            values, scales = outputs if given is None else (*outputs, scale)
            assert ExpectedRowFp8(expected, given).fault(values, scales) is None
        else:
            assert not outputs


def test_a_key_gives_back_its_step():
    for step in STEPS.values():
        found = step_of(problem_of(step, 1, 256))
        assert found == (step._replace(packed=False) if step.kernel == "gate" else step)


@pytest.mark.parametrize(
    "config", [NormConfig(256, 1), NormConfig(256, 4, rows=4, early=True), NormConfig(512, 2, loop=True)], ids=str
)
@pytest.mark.parametrize(
    "name", ["add_rmsnorm1p_quantize_rowwise_keep", "rmsnorm_quantize_static", "rmsnorm_quantize_keep"]
)
def test_each_kind_of_config_runs_the_fused_norms(name, config, device):
    assert StepWorkload(problem_of(STEPS[name], 7, 640), 1, device).fault(config) is None


def test_wrong_operands_and_variants_are_refused(device):
    x = rows(2, 256, device)
    for arguments, message in [
        (("rmsnorm1p_quantize", x[:, :200], None, x[0, :200]), "x: its width must be a multiple of 128"),
        (("rmsnorm1p", x), "weight: rmsnorm1p needs it"),
        (("rmsnorm_quantize_static", x), "scale: rmsnorm_quantize_static needs it"),
        (("rmsnorm_silu_gate", x, x, x[0]), r"weight: must have the shape \[128\]"),
        (("silu_gate", x, x[:1]), "gate: must have the shape"),
        (("silu_mul", x[:, 1:17]), "x: its rows must start on 16 bytes"),
        (("silu_mul", x.float()), "x: must be torch.bfloat16"),
    ]:
        with pytest.raises(InputError, match=message):
            fused.step(*arguments)
    with pytest.raises(InputError, match="variant: there is no kernel for silu_gate_keep"):
        make_problem(1, 256, op="gate", variant="keep=1", gpu="h100")
