"""From an engine's layers to a tuned book, with no planner."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.servers import SMALL_MODEL, result_for, wait_for
from tilebook import Client, InputError
from tilebook.service import limits
from tilebook.service.books.deployments import Deployments
from tilebook.service.books.schemas import DeploymentReport
from tilebook.service.db.database import open_database
from tilebook.service.db.mirror import Mirror
from tilebook.service.errors import QueueFullError
from tilebook.service.jobs.board import JobBoard
from tilebook.tuner.books.grids import TOKENS
from tilebook.tuner.books.keys import make_problem


@pytest.fixture(scope="module")
def server(shared_site):
    server = shared_site.serve(gpus=1, TILEBOOK_TOKEN="owner", TILEBOOK_READ_TOKEN="reader")
    server.http.headers["Authorization"] = "Bearer reader"
    return server


def gemm(n, **fields):
    return {"op": "gemm", "n": n, "k": 640} | fields


def test_the_ranks_of_a_server_get_one_job_and_its_next_start_is_tuned(shared_site, server):
    shared_site.add(result_for(make_problem(16, 384, 640, gpu="h100")))
    wait_for(lambda: server.http.get("/healthz").json()["results"])
    layers = [gemm(384, name=f"model.layers.{index}.o_proj") for index in range(3)]
    layers += [{"name": "lm_head", "format": "bf16", "reason": "it is\nnot fp8"}, gemm(384, name="new", op="gemm_fp2")]
    with Client(server.url, token="reader", gpu="h100") as rank, ThreadPoolExecutor(4) as ranks:
        reports = list(ranks.map(lambda _: rank.report_deployment("chat", layers, engine="vllm"), range(4)))
        assert len({(each.id, each.job.id) for each in reports}) == 1
        job = server.finish(reports[0].job)
        assert (job.name, job.priority, job.status, job.timed) == ("chat", "idle", "done", len(TOKENS) - 1)
        assert {each.source for each in rank.best_configs(gemm(384, m=m) for m in TOKENS)} == {"measured"}
        assert rank.report_deployment("chat", layers, engine="vllm").job == job
        assert rank.report_deployment("another name", layers).job is None
        assert [each.name for each in rank.deployments()] == ["another name", "chat"]
        taken, head, unknown = rank.deployment(reports[0].id).layers
    assert (taken["name"], taken["problems"], taken["tuned"]) == ("model.layers.*.o_proj", len(TOKENS), len(TOKENS))
    assert (head["op"], head["reason"]) == (None, "it is not fp8")
    assert unknown["op"] is None and "gemm_fp2" in unknown["reason"]
    assert [each["name"] for each in server.http.get(f"/v1/jobs/{job.id}/plan").json()["layers"]][1:] == [
        "lm_head",
        "new",
    ]


def test_a_recorded_file_is_tuned_at_the_token_counts(shared_site, server):
    (file := shared_site.folder / "recorded.csv").write_text("op,n,k\ngemm,512,640\nquantize,640,\n")
    flags = "--m", "1,16", "--timing", "chained,plain", "--num-sms", 132, "--num-sms", 112, "--json"
    tuned = shared_site.run("tune", "--shapes", file, *flags, TILEBOOK_URL=server.url, TILEBOOK_TOKEN="owner")
    assert tuned.returncode == 0, tuned.err
    layers = server.http.get(f"/v1/jobs/{json.loads(tuned.out)['id']}/plan").json()["layers"]
    assert [(each["name"], each["op"], each["tuned"]) for each in layers] == [(None, "gemm", 8), (None, "quantize", 4)]


def test_a_models_job_names_its_layers_and_those_that_we_leave(server):
    algorithms = {
        "self_attn.qkv_proj": "NVFP4",
        "self_attn.o_proj": "NVFP4",
        "mlp.up_proj": "FP8_PB_WO",
        "mlp.down_proj": "FP8_PB_WO",
    }
    listed = {f"model.layers.{at}.{name}": {"quant_algo": each} for at in (0, 1) for name, each in algorithms.items()}
    fp8 = {"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION", "quantized_layers": listed}
    job = server.tune(model=SMALL_MODEL | {"quantization_config": fp8}, m=[16], op="gemm")
    layers = server.http.get(f"/v1/jobs/{job.id}/plan").json()["layers"]
    assert [(each["name"], each["op"], each["tuned"]) for each in layers] == [
        ("mlp.gate_up_proj", "gemm", 1),
        ("mlp.down_proj", "gemm", 1),
        ("qkv_proj", None, 0),
        ("o_proj", None, 0),
    ]


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ([gemm(128 * index) for index in range(1, 200)], "over 10,000 problems"),
        ([{"name": f"layer{index}"} for index in range(501)], "at most 500"),
        ([gemm(128, m=16)], "not a known field"),
    ],
)
def test_a_report_beyond_the_limits_is_refused(server, layers, words):
    with pytest.raises(InputError, match=words):
        server.client.report_deployment("large", layers)


def test_deployments_wait_for_room(each_site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MISSES", len(TOKENS) + 1)
    with open_database(each_site.database_url) as engine:
        board = JobBoard(engine)

        def report(n, gpu="h100", tune=True):
            fields = {"name": str(n), "gpu": gpu, "layers": [gemm(n)]}
            return Deployments(engine, Mirror(engine), board, tune=tune).report(DeploymentReport.parse(fields))

        first, second, elsewhere = report(128), report(256), report(384, "h200")
        assert (first.waiting, second.waiting, second.job, elsewhere.waiting) == (False, True, None, False)
        board.cancel(first.job.id)
        deployments = Deployments(engine, Mirror(engine), board, tune=True)
        deployments.sweep()
        assert deployments.deployment(second.id).job.total == len(TOKENS)
        assert report(128).job.status == "cancelled"
        monkeypatch.setattr("tilebook.service.books.deployments.own_kernels", lambda: {"gemm full": "newer"})
        assert report(128).waiting
        assert report(512, "l4", tune=False).job is None


def test_a_deployment_is_refused_or_else_kept_until_it_is_tuned(each_site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MISSES", 2 * len(TOKENS))
    monkeypatch.setattr(limits, "MAX_DEPLOYMENTS", 4)
    with open_database(each_site.database_url) as engine:
        board = JobBoard(engine)
        deployments = Deployments(engine, Mirror(engine), board, tune=True)

        def report(name, layer, gpu="h100"):
            return deployments.report(DeploymentReport.parse({"name": name, "gpu": gpu, "layers": [layer]}))

        accepted = [report("untuned", gemm(128 * index)) for index in range(1, 5)]
        with pytest.raises(QueueFullError, match="4 deployments are yet to be tuned on NVIDIA H100"):
            report("one too many", gemm(640))
        assert report("untuned", gemm(512)).id == accepted[-1].id
        assert report("elsewhere", gemm(640), "h200").job
        each_site.execute("UPDATE deployments SET seen_at = '2020-01-01 00:00:00.000000'")
        for index in range(6):
            report(f"bf16 {index}", {"name": "gate"})
        assert [each.name for each in deployments.newest(20) if "bf16" in each.name][-1] == "bf16 1"
        assert [deployments.deployment(each.id).waiting for each in accepted] == [False, False, True, True]
        for each in accepted[:2]:
            board.cancel(each.job.id)
        deployments.sweep()
        assert [deployments.deployment(each.id).job.total for each in accepted[2:]] == [len(TOKENS)] * 2
        assert report("one too many", gemm(640)).waiting
