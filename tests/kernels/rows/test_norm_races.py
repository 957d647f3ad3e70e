"""Warps that share a row exchange their sums through shared memory, which is where a norm can race.

compute-sanitizer --tool racecheck --kernel-name kns=tilebook --error-exitcode 1 pytest THIS_FILE -k few_rows
"""

import pytest
import torch

from support.norms import assert_right, random_rows, run_norm
from tilebook.kernels.rows.config import WARPS, NormConfig
from tilebook.kernels.rows.launch import launch

WIDTHS = [*range(768, 2049, 256), 4096]
CASES = [("layernorm", n, NormConfig(min(256 * warps, 4096), warps)) for n in WIDTHS for warps in WARPS]
CASES += [
    (op, 1792, config)
    for op in ("layernorm", "add_rmsnorm_quantize")
    for config in (NormConfig(1024, 4, early=True), NormConfig(1024, 8, rows=2), NormConfig(1024, 4, loop=True))
]
each_case = pytest.mark.parametrize(("op", "n", "config"), CASES, ids=str)


def run(op, m, n, config, device):
    x, residual = (random_rows(m, n, dtype=torch.bfloat16, device=device) for _ in range(2))
    x[::2, 0] = 12  # these rows take a second exchange, for their variance
    return run_norm(op, config, x, residual, torch.randn_like(x[0]))


@each_case
def test_few_rows(op, n, config, device):
    assert_right(run(op, 3, n, config, device))


@pytest.mark.gpu
@each_case
def test_many_rows_come_out_the_same_in_every_run(op, n, config):
    first = run(op, 4099, n, config, "cuda")  # several programs for each SM, even with one warp each
    assert_right(first)
    outputs = [each.view(torch.uint8) for each in (first.outputs[0], first.rstd)]
    expected, differences = [each.clone() for each in outputs], 0
    for _ in range(50):
        launch(config, first, pdl=True)
        differences += sum((now != then).sum() for now, then in zip(outputs, expected, strict=True))
    assert differences == 0
