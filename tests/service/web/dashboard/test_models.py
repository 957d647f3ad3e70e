"""The routes behind a model's page, the plan and the filter."""

from dataclasses import replace

import pytest

from support.servers import SMALL_MODEL, result_for, wait_for
from tilebook.kernels.gpus import H100, H200
from tilebook.service.web.dashboard.model_subjects import SHIPPED, of_shipped
from tilebook.tuner.books.keys import make_problem


@pytest.fixture(scope="module")
def server(each_shared_site):
    each_shared_site.add(result_for(make_problem(16, 384, 256), 30.0), result_for(make_problem(16, 256, 384), 10.0))
    return each_shared_site.serve(TILEBOOK_TUNE_MISSES="0")


def get(server, path, **query):
    return server.http.get(f"/v1/{path}", params=query).raise_for_status().json()


def test_every_shipped_deployment_has_its_sizes_in_the_package():
    assert all(of_shipped(model_id, H100).layers for model_id in SHIPPED)


def test_a_layers_share_counts_how_often_a_step_runs_it(server):
    assert "deepseek-v3-tp8-ep1" in [model["id"] for model in get(server, "models", gpu="h200")["shipped"]]
    model = get(server, "models/shipped/deepseek-v3-tp8-ep1", gpu="h200", batch=15)
    calls = {(layer["name"], layer["op"]): layer["calls"] for layer in model["layers"]}
    assert (model["batch"], model["target"]["gpu"]) == (16, H200.name)
    assert [calls["o_proj", "gemm"], calls["mlp.down_proj", "gemm"], calls["experts", "experts"]] == [61, 3, 58]
    # Each of the 61 layers has two norms of the stream and two of latents, and one more ends the model.
    assert sum(count for (_, op), count in calls.items() if op and "norm" in op) == 4 * 61 + 1
    assert not any(count for (_, op), count in calls.items() if op == "quantize")
    prefill = get(server, "models/shipped/deepseek-v3-tp8-ep1", gpu="h200", batch=4096)["layers"]
    assert [calls["kv_b_proj", "gemm"], *(each["calls"] for each in prefill if each["name"] == "kv_b_proj")] == [0, 61]
    assert sum(layer["share"] or 0 for layer in model["layers"]) == pytest.approx(1)


def test_a_deployment_counts_its_layers_and_keeps_those_that_are_left(server):
    layers = [{"name": f"layers.{at}.up", "op": "gemm", "n": 384, "k": 256} for at in range(3)]
    layers += [{"name": "last", "op": "gemm", "n": 256, "k": 384}, {"name": "gate", "reason": "it is bf16"}]
    reported = server.client.report_deployment("chat", [*layers, {"name": "new", "op": "unknown", "n": 8}])
    model = get(server, f"models/deployment/{reported.id}")
    assert [layer["share"] for layer in model["layers"]] == [0.9, 0.1, None, None]
    assert [bool(layer["reason"]) for layer in model["layers"]] == [False, False, True, True]
    assert (model["time_us"], model["baseline_us"]) == (100, 200)
    bare = server.client.report_deployment("bare", layers[-1:])
    assert get(server, f"models/deployment/{bare.id}")["time_us"] is None


def test_a_job_has_a_page_for_each_target_and_its_plan_queues_nothing(server):
    body = {"model": SMALL_MODEL, "m": [4, 64], "gpu": "h100,h200", "num_sms": 112}
    plan = server.http.post("/v1/plan", json=body).raise_for_status().json()
    assert server.client.jobs() == []
    job = server.client.submit(**body)
    model = get(server, f"models/job/{job.id}", gpu="h200")
    assert (plan["to_time"], plan["targets"]) == (job.total, model["targets"])
    assert {(layer["key"]["gpu"], layer["key"]["m"]) for layer in model["layers"]} == {(H200.name, 64)}
    shapes = server.client.submit([{"m": 16, "n": 384, "k": 256}])
    assert get(server, f"models/job/{shapes.id}")["layers"][0]["share"] == 1
    assert [each["id"] for each in get(server, "overview")["open"]["jobs"]] == [job.id]
    assert server.http.get(f"/v1/models/job/{job.id}?num_sms=8").status_code == 422


@pytest.mark.parametrize("search", ["2112x7168", "2112 \N{MULTIPLICATION SIGN} 7168", "GEMM 2112*7168", "7168 2112"])
def test_the_filter_takes_sizes_as_people_write_them(server, search):
    shapes = get(server, "shapes", source="shipped", gpu="h100", search=search)["shapes"]
    assert {(shape["n"], shape["k"], shape["gpu"]) for shape in shapes} == {(2112, 7168, H100.name)}


def test_the_filter_finds_part_of_a_word_but_not_of_a_number(server):
    assert "add_rmsnorm" in {shape["op"] for shape in get(server, "shapes", source="shipped", search="norm")["shapes"]}
    assert [get(server, "shapes", search=search)["total"] for search in ("384", "84", "(")] == [2, 0, 0]


def test_the_filter_lists_an_op_before_the_layers_that_have_its_name(server):
    shapes = get(server, "shapes", source="shipped", gpu="h100", search="experts", limit=200)["shapes"]
    is_other = [not shape["op"].startswith("experts") for shape in shapes]
    assert (is_other, set(is_other)) == (sorted(is_other), {False, True})


def test_experts_count_once_beside_the_grouped_gemms(server):
    model = SMALL_MODEL | {"num_local_experts": 8, "num_experts_per_tok": 2}
    job = server.client.submit(model=model, m=[16], op="experts,gemm_masked")
    calls = {layer["op"]: layer["calls"] for layer in get(server, f"models/job/{job.id}")["layers"]}
    assert calls == {"experts": 2, "gemm_masked": 0}


def test_a_bf16_checkpoint_is_planned_as_it_is_and_every_route_says_what_was_assumed(server):
    body = {"model": {name: value for name, value in SMALL_MODEL.items() if name != "quantization_config"}, "m": [16]}
    plan = server.http.post("/v1/plan", json=body).raise_for_status().json()
    assert ({layer["format"] for layer in plan["layers"]}, plan["share"]) == ({"bf16"}, 1)
    assert "hf_quant_config.json" in plan["notes"][0]
    plan = server.http.post("/v1/plan", json=body | {"engine": "sglang"}).raise_for_status().json()
    assert (plan["problems"], plan["share"], {layer["op"] for layer in plan["layers"]}) == (0, 0, {None})
    refused = server.http.post("/v1/jobs", json=body | {"engine": "sglang"})
    assert (refused.status_code, plan["notes"][0] in refused.json()["detail"]) == (422, True)
    body["format"] = "block"
    plan, job = (server.http.post(f"/v1/{path}", json=body).raise_for_status().json() for path in ("plan", "jobs"))
    assert plan["problems"] == job["total"] > 0
    assert plan["notes"] == job["notes"] == get(server, f"models/job/{job['id']}")["notes"] != []


def test_a_key_makes_one_job_of_the_same_request_and_of_no_other(server):
    def submitted(key, n):
        body = {"shapes": [{"m": 1, "n": n, "k": 128}]}
        return server.http.post("/v1/jobs", json=body, headers={"Idempotency-Key": key}).json()["id"]

    first, *others = submitted("a", 8), submitted("a", 8), submitted("b", 8), submitted("a", 16)
    assert [each == first for each in others] == [True, False, False]


def test_only_the_kernels_that_run_count_in_a_models_sums(server, each_shared_site):
    gated, head = {"n": 4096, "k": 1024, "op": "gemm_swiglu"}, {"n": 512, "k": 1024, "op": "gemm_bf16"}
    for m, sizes, instead in (16, gated, "unfused"), (128, gated, ""), (16, head, ""), (128, head, "cublas"):
        result = result_for(make_problem(m, **sizes))
        each_shared_site.add(replace(result, config=result.config | {"instead": instead}))
    each_shared_site.add(*(result_for(make_problem(m, 4096, 1024)) for m in (16, 128)))
    job = server.client.submit(model=SMALL_MODEL | {"vocab_size": 512}, m=[16, 128, 1024])

    def at(batch):
        layers = get(server, f"models/job/{job.id}", batch=batch)["layers"]
        own = [each for each in layers if each["name"] in ("mlp.gate_up_proj", "lm_head")]
        return {each["op"]: each["instead"] or bool(each["share"]) for each in own}

    wait_for(lambda: at(16)["gemm"])
    assert at(16) == {"gemm": True, "gemm_swiglu": "unfused", "gemm_bf16": True}
    assert at(128) == {"gemm": False, "gemm_swiglu": True, "gemm_bf16": "cublas"}
    assert at(1024)["gemm_bf16"] == "cublas"  # past the end of its grid
