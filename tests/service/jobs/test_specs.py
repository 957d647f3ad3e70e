from dataclasses import replace

import pytest

from support.servers import SMALL_MODEL
from tilebook import InputError
from tilebook.service.jobs.schemas import JobRequest
from tilebook.service.jobs.specs import make_spec
from tilebook.tuner.jobs import request
from tilebook.tuner.ops import OPS
from tilebook.tuner.plans import plan_model

MOE_MODEL = SMALL_MODEL | {"num_local_experts": 8, "num_experts_per_tok": 2}


def spec(**fields):
    return make_spec(JobRequest.parse({"gpu": "h100"} | fields))


def test_a_shape_takes_the_key_fields_that_it_lacks_from_the_job():
    shape = {"m": 16, "n": 256, "k": 512}
    problems = spec(shapes=[shape, shape | {"timing": "chained"}, shape], timing="plain", num_sms=112).problems
    assert [(problem.timing, problem.num_sms) for problem in problems] == [("plain", 112), ("chained", 112)]


def test_a_model_yields_its_plan():
    planned = plan_model(MOE_MODEL, 2).shapes([1, 16])
    made = spec(model=MOE_MODEL, tp=2, m=[1, 16])
    assert {problem[:5] for problem in made.problems} == {
        (shape.op, shape.m, shape.n, shape.k, shape.groups) for shape in planned
    }


def test_a_job_is_tuned_on_each_of_its_gpu_types():
    shape = {"m": 16, "n": 256, "k": 512}
    problems = spec(shapes=[shape, shape | {"gpu": "l4"}], gpu=["h100", "H100 PCIe", "h100sxm"]).problems
    assert [problem.num_sms for problem in problems] == [132, 114, 58]
    one, two = (spec(model=SMALL_MODEL, m=[16], gpu=gpu).problems for gpu in ("h100", "h100, h200"))
    assert two == [*one, *(problem._replace(gpu="NVIDIA H200") for problem in one)]


def test_a_models_experts_are_tuned_as_one_op():
    grouped = [problem for problem in spec(model=MOE_MODEL, m=[16]).problems if problem.groups > 1]
    assert [(problem.op, problem.m, problem.variant) for problem in grouped] == [("experts", 16, "top_k=2,total=8")]


def test_op_filters_a_plan_and_may_ask_for_its_grouped_gemms():
    made = spec(model=MOE_MODEL, m=[16], op="gemm_masked, gemm")
    assert {problem.op for problem in made.problems} == {"gemm", "gemm_masked"}


def test_a_space_applies_to_the_ops_that_have_it(monkeypatch):
    masked = OPS["gemm_masked"]
    monkeypatch.setitem(OPS, masked.name, replace(masked, spaces={"full": masked.spaces["full"]}))
    problems = spec(model=MOE_MODEL, m=[16], op="gemm,gemm_masked", space="classic").problems
    assert {(problem.op, problem.space) for problem in problems} == {("gemm", "classic"), ("gemm_masked", "full")}


def test_a_model_with_too_many_problems_is_refused(monkeypatch):
    monkeypatch.setattr(request, "MAX_JOB_PROBLEMS", 10)
    with pytest.raises(InputError, match="m: a job may hold 10 problems"):
        spec(model=SMALL_MODEL)
