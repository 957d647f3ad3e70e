"""The check that stands between a candidate and its timing, and the whole tuner on a GPU."""

import pytest
import torch

from tilebook.kernels.runtime.devices import device_at
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.results import Failure
from tilebook.tuner.measure.workload import mismatch
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.gemm import workload
from tilebook.tuner.ops.rows.workload import StepWorkload
from tilebook.tuner.search.tuner import Tuner


def test_one_wrong_or_unwritten_element_is_a_mismatch():
    expected = torch.randn(40, 50)
    tolerance, actual = torch.full_like(expected, 0.01), expected + 0.009
    assert mismatch(actual, expected, tolerance) is None
    actual[3, 4], actual[39, 49] = torch.nan, 100
    assert mismatch(actual, expected, tolerance) == "2 of 2,000 elements differ from the fp32 reference"
    rows = torch.tensor([0, 39])
    assert mismatch(actual, expected[rows], tolerance[rows], rows).startswith("1 of 100 ")


def assert_bound_calls_match(inputs, outputs):
    config = space_of(inputs.problem).predict(inputs.problem)
    bound = inputs.bind(config)
    for call, out in enumerate(outputs):
        out.zero_()
        inputs.run(config, call)
        expected = out.clone()
        out.zero_()
        bound(call)
        assert expected.any()
        assert torch.equal(out, expected), call


def test_a_bound_norm_runs_each_call_on_its_own_tensors(device):
    inputs = StepWorkload(make_problem(5, 384, op="add_rmsnorm"), 3, device)
    assert_bound_calls_match(inputs, [each.out for each in inputs.sets])


@pytest.mark.gpu
@pytest.mark.parametrize(("op", "groups"), [("gemm", 1), ("gemm_masked", 4), ("gemm_contiguous", 2)])
def test_a_bound_gemm_runs_each_call_on_its_own_tensors(op, groups):
    inputs = workload.GemmWorkload(make_problem(256, 256, 512, groups, op=op), 3)
    assert len({each.b.data_ptr() for each in inputs.operands}) == 3
    assert_bound_calls_match(inputs, [each.out for each in inputs.operands])


@pytest.mark.gpu
@pytest.mark.parametrize(("op", "m"), [("gemm_masked", 96), ("gemm_contiguous", 4096)])
def test_even_the_longest_grouped_gemm_is_timed_under_several_routings(op, m):
    problem = make_problem(m, 256, 512, 6, op=op)
    inputs = workload.for_tuning(problem, 2)
    assert len({tuple(each.routing.tolist()) for each in inputs.operands}) == inputs.calls == 4
    assert inputs.fault(space_of(problem).predict(problem)) is None


@pytest.mark.gpu
def test_a_candidate_that_writes_half_of_the_output_is_rejected_after_a_correct_one(monkeypatch):
    problem = make_problem(128, 256, 512)
    config, inputs, launch = space_of(problem).predict(problem), workload.GemmWorkload(problem, 2), workload.launch
    assert inputs.fault(config) is None
    monkeypatch.setattr(workload, "launch", lambda config, operands, how: launch(config, operands._replace(m=64), how))
    assert inputs.fault(config) == "16,384 of 32,768 elements differ from the fp32 reference"


@pytest.mark.gpu
def test_the_tuner_measures_a_problem_after_one_that_is_too_big():
    problems = [make_problem(1 << 24, 128, 1 << 18, space="classic"), make_problem(16, 576, 256, space="classic")]
    with Tuner(device_at(0)) as tuner:
        too_big, result = tuner.tune(problems, Book())
    assert isinstance(too_big, Failure)
    assert "its tensors take 4,402,375,032,832 bytes" in too_big.reason
    assert {trial.outcome for trial in result.trials} == {"timed"}
    assert result.config in [trial.config for trial in result.trials]
