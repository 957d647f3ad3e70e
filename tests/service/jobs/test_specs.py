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


def test_a_job_is_tuned_under_each_of_its_timings_and_caps():
    targets = {"timing": ["chained", "plain"], "num_sms": [132, 112]}
    every = {(timing, cap) for timing in targets["timing"] for cap in targets["num_sms"]}
    assert {(p.timing, p.num_sms) for p in spec(shapes=[{"m": 16, "n": 256, "k": 512}], **targets).problems} == every
    problems = spec(model=SMALL_MODEL, m=[16], **targets).problems
    assert {(p.timing, p.num_sms) for p in problems if p.op == "gemm"} == every
    assert {p.num_sms for p in problems if p.op == "rmsnorm"} == {132}  # it ignores the cap


def test_a_job_for_sglang_has_the_timings_that_its_plug_in_asks_for():
    problems = spec(model=MOE_MODEL, m=[16], engine="sglang").problems
    assert {(p.op, p.timing) for p in problems if p.groups > 1} == {("experts", "chained")}
    assert {p.timing for p in problems if p.op == "gemm"} == {"chained", "plain"}


@pytest.mark.parametrize("tokens", [None, [1, 100]])
def test_shapes_without_m_make_the_problems_of_their_plan(tokens):
    fields = "op", "n", "k", "groups", "variant"
    shapes = [{name: getattr(layer, name) for name in fields} for layer in plan_model(MOE_MODEL).layers]
    assert set(spec(shapes=shapes, m=tokens).problems) == set(spec(model=MOE_MODEL, m=tokens).problems)


def test_shapes_without_m_count_toward_the_limit_before_they_are_made():
    with pytest.raises(InputError, match="shapes: a job may hold 50,000 problems, and these make 82,000"):
        spec(shapes=[{"n": 256, "k": 512}] * 1000)


def test_a_models_job_passes_over_the_ops_that_cannot_run_there():
    everywhere = {problem.op for problem in spec(model=MOE_MODEL, m=[16]).problems}
    for options in {"gpu": "l4"}, {"space": "invariant"}:
        ops = {problem.op for problem in spec(model=MOE_MODEL, m=[16], **options).problems}
        assert {"route", "decode_attention"} <= everywhere - ops
        assert {"gemm", "experts"} <= ops
    with pytest.raises(InputError, match="m: none of these ops runs"):
        spec(model=MOE_MODEL, m=[4096], op="gemm_bf16")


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
