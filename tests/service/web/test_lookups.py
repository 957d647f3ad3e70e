"""Lookups through a real server on a machine without a GPU."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from support.servers import SMALL_MODEL, result_for, wait_for
from tilebook.kernels.gpus import Gpu
from tilebook.service import limits
from tilebook.service.db import registry, tables
from tilebook.service.db.database import open_database
from tilebook.service.web.routes.lookups import Answer
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import OPS, space_of

SHAPE = {"m": 16, "n": 2120, "k": 7168}  # no shipped book has it


@pytest.fixture(scope="module")
def server(shared_site):
    return shared_site.serve()


@pytest.fixture
def add(shared_site, server):
    def add(*results):
        before = server.http.get("/healthz").json()["results"]
        shared_site.add(*results)
        wait_for(lambda: server.http.get("/healthz").json()["results"] == before + len(results))

    return add


def test_three_sizes_are_a_whole_query(server):
    reply = server.http.get("/v1/config", params=SHAPE).json()
    assert reply == Answer.model_validate(reply).model_dump(exclude={"note"})
    assert reply.items() >= make_problem(**SHAPE, gpu="h100")._asdict().items()
    assert (reply["source"], reply["time_us"]) == ("predicted", None)
    assert reply["config"].keys() >= {"block_m", "block_n", "stages", "multicast", "smem_bytes"}


def test_a_new_result_is_served_within_a_second(shared_site, server):
    shared_site.add(result_for(make_problem(16, 1000, 512, gpu="h100"), 7.5))
    time.sleep(1)
    answer = server.client.best_config(16, 1000, 512)
    assert (answer.source, answer.time_us, answer.baseline_us) == ("measured", 7.5, 15.0)


def test_the_wave_rule_is_served_whatever_was_measured(server, add):
    problem = make_problem(64, 1008, 512, gpu="h100")
    add(result_for(problem))
    answer = server.client.best_config(64, 1008, 512, policy="waves")
    assert (answer.source, answer.time_us, answer.config) == ("predicted", None, OPS[problem.op].waves(problem))


def test_any_spelling_of_a_gpu_hits_and_another_gpu_does_not(server, add):
    add(result_for(make_problem(2048, 4096, 1024, gpu="NVIDIA H100 80GB HBM3")))
    assert server.client.best_config(2048, 4096, 1024, gpu="nvidia_h100_80gb_hbm3").source == "measured"
    other = server.client.best_config(2048, 4096, 1024, gpu="NVIDIA H100 PCIe")
    assert (other.gpu, other.num_sms, other.time_us) == ("NVIDIA H100 PCIe", 114, None)
    assert other.source in ("nearest", "predicted")
    own_fields = space_of(other.problem).baseline(other.problem).fields()
    assert space_of(other.problem).legal({name: other.config[name] for name in own_fields}, other.problem)


def test_older_revisions_are_stale_and_survive(shared_site, server, add):
    problem = make_problem(128, 1016, 512, gpu="h100")
    first, second = (config.fields() for config in space_of(problem).ranked(problem, 2))
    before = shared_site.count(tables.results)
    add(result_for(problem, 5.0, "first", first), result_for(problem, 6.0, "second", second))
    stale = server.client.best_config(128, 1016, 512)
    assert (stale.source, stale.time_us) == ("stale", None)
    assert stale.config.items() >= second.items()
    old = server.client.best_config(128, 1016, 512, revision="first")
    assert (old.source, old.time_us) == ("measured", 5.0)
    assert old.config.items() >= first.items()
    assert shared_site.count(tables.results) == before + 2


def test_a_stale_config_that_is_no_longer_legal_is_not_served(server, add):
    problem = make_problem(128, 1024, 512, gpu="h100")
    add(result_for(problem, revision="old", config=space_of(problem).baseline(problem).fields() | {"stages": 900}))
    assert server.client.best_config(128, 1024, 512).source == "predicted"


def test_kinds_groups_and_widths_stay_apart_also_after_a_restart(shared_site, server, add):
    shape = {"m": 128, "n": 256, "k": 512}
    queries = [shape, shape | {"n": 4096}, shape | {"n": 4096 + 65536}, shape | {"num_sms": 112}]
    queries += [shape | {"timing": "plain"}, shape | {"space": "classic"}, shape | {"gpu": "h200"}]
    queries += [
        shape | {"op": op, "groups": groups} for op in ("gemm_contiguous", "gemm_masked") for groups in (1, 2, 8)
    ]
    times = [float(number) for number in range(1, len(queries) + 1)]
    add(*(result_for(make_problem(**{"gpu": "h100"} | query), us) for query, us in zip(queries, times, strict=True)))
    for each in (server, shared_site.serve()):
        assert [answer.time_us for answer in each.client.best_configs(queries)] == times


def test_a_gpu_that_a_worker_described_becomes_known(shared_site, server):
    query = SHAPE | {"gpu": "acme_h900"}
    assert server.http.get("/v1/config", params=query).json()["field"] == "gpu"
    with open_database(shared_site.database_url) as engine, engine.begin() as connection:
        registry.record_gpu(connection, Gpu("Acme H900", 90, 100, 232_448))
    reply = wait_for(lambda: (response := server.http.get("/v1/config", params=query)).is_success and response.json())
    assert (reply["gpu"], reply["num_sms"]) == ("Acme H900", 100)


def test_lookups_go_on_while_the_database_is_locked_or_broken(shared_site, server, add):
    add(result_for(make_problem(16, 1032, 512, gpu="h100")))
    with closing(sqlite3.connect(shared_site.folder / "tilebook.db", isolation_level=None)) as connection:
        connection.execute("ALTER TABLE results RENAME TO hidden")
        connection.execute("BEGIN EXCLUSIVE")
        wait_for(lambda: server.http.get("/healthz").json()["status"] == "degraded")
        assert server.client.best_config(16, 1032, 512).source == "measured"
        assert server.http.post("/v1/jobs", json={"shapes": [SHAPE]}).status_code == 503
        connection.execute("ROLLBACK")
        connection.execute("ALTER TABLE hidden RENAME TO results")
    wait_for(lambda: server.http.get("/healthz").json()["status"] == "ok")


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("n=256&k=512", "m"),
        ("m=16&n=256", "k"),
        ("m=&n=256&k=512", "m"),
        ("m=1.5&n=256&k=512", "m"),
        ("m=0&n=256&k=512", "m"),
        (f"m={2**31}&n=256&k=512", "m"),
        ("m=16&m=32&n=256&k=512", "m"),
        ("m=16&n=257&k=512", "n"),
        ("m=16&n=256&k=100", "k"),
        ("m=16&n=256&k=512&num_sms=133", "num_sms"),
        ("m=16&n=256&k=512&sms=112", "sms"),
        ("m=16&n=256&k=512&policy=fastest", "policy"),
        ("m=16&n=256&k=512&gpu=%ff%00", "gpu"),
        ("m=16&n=256&k=512&op=gemm&groups=2", "groups"),
    ],
)
def test_a_bad_query_names_its_field(server, query, field):
    response = server.http.get(f"/v1/config?{query}")
    assert (response.status_code, response.json()["field"]) == (422, field)


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/v1/config/batch", {"queries": [SHAPE, SHAPE | {"k": 100}]}, "queries[1].k"),
        ("/v1/config/batch", {"queries": [SHAPE | {"m": True}]}, "queries[0].m"),
        ("/v1/config/batch", {"queries": [SHAPE | {"sms": 1}]}, "queries[0].sms"),
        ("/v1/config/batch", {"queries": [SHAPE] * (limits.MAX_BATCH_QUERIES + 1)}, "queries"),
        ("/v1/config/batch", [SHAPE], "body"),
        ("/v1/config/batch?gpu=h200", {"queries": [SHAPE]}, "gpu"),
        ("/v1/jobs", {}, "shapes"),
        ("/v1/jobs", {"shapes": []}, "shapes"),
        ("/v1/jobs", {"shapes": [SHAPE] * (limits.MAX_JOB_PROBLEMS + 1)}, "shapes"),
        ("/v1/jobs", {"shapes": [SHAPE], "model": SMALL_MODEL}, "shapes"),
        ("/v1/jobs", {"shapes": [SHAPE, SHAPE | {"n": 7}]}, "shapes[1].n"),
        ("/v1/jobs", {"shapes": [SHAPE], "timing": "fast"}, "timing"),
        ("/v1/jobs", {"shapes": [SHAPE], "tp": 2}, "tp"),
        ("/v1/jobs", {"shapes": [SHAPE], "forced": True}, "forced"),
        ("/v1/jobs?force=true", {"shapes": [SHAPE]}, "force"),
        ("/v1/jobs", {"model": "config.json"}, "model"),
        ("/v1/jobs", {"shapes": [SHAPE], "priority": "idle"}, "priority"),
        ("/v1/jobs", {"shapes": [SHAPE], "gpu": "h100,"}, "gpu"),
        ("/v1/jobs", {"shapes": [SHAPE], "gpu": ["h100", "h900"]}, "gpu"),
        ("/v1/misses", {"misses": [SHAPE, SHAPE | {"k": 100}]}, "misses[1].k"),
        ("/v1/misses", {"misses": [SHAPE | {"count": 0}]}, "misses[0].count"),
        ("/v1/misses", {"misses": [SHAPE] * (limits.MAX_MISSES + 1)}, "misses"),
        ("/v1/books", {"gpu": "l4"}, "gpu"),
        ("/v1/book", {"shapes": []}, "book"),
        ("/v1/jobs", {"model": SMALL_MODEL, "m": [16, 0]}, "m[1]"),
        ("/v1/jobs", {"model": SMALL_MODEL, "op": "gemm_masked"}, "op"),
        ("/v1/jobs", {"model": SMALL_MODEL, "space": "tiny"}, "space"),
        ("/v1/jobs", {"model": SMALL_MODEL, "dtype": "int3"}, "dtype"),
        ("/v1/jobs", {"model": SMALL_MODEL, "groups": 4}, "groups"),
    ],
)
def test_a_bad_body_names_its_field(server, path, body, field):
    response = server.http.post(path, json=body)
    assert (response.status_code, response.json()["field"]) == (422, field)


@pytest.mark.parametrize(
    ("content", "status"),
    [
        pytest.param(b"{", 422, id="cut short"),
        pytest.param(b'{"shapes": [{"m": 1, "n": 8, "k": 128, "\\ud800": 1}]}', 422, id="lone surrogate"),
        pytest.param(b"\xff", 400, id="not UTF-8"),
        pytest.param(b" " * (limits.MAX_BODY_BYTES + 1), 413, id="too large"),
    ],
)
def test_an_unreadable_body_is_refused(server, content, status):
    response = server.http.post("/v1/jobs", content=content, headers={"Content-Type": "application/json"})
    assert response.status_code == status


def test_the_documented_examples_work(server):
    spec = server.http.get("/openapi.json").json()
    parameters = spec["paths"]["/v1/config"]["get"]["parameters"]
    query = {parameter["name"]: parameter["example"] for parameter in parameters if "example" in parameter}
    assert server.http.get("/v1/config", params=query).status_code == 200
    for path, schema, status in (("/v1/config/batch", "Batch", 200), ("/v1/jobs", "JobRequest", 202)):
        replies = [server.http.post(path, json=body) for body in spec["components"]["schemas"][schema]["examples"]]
        assert {reply.status_code for reply in replies} == {status}, [reply.text for reply in replies]
    assert server.http.get("/docs").status_code == 200


def test_a_job_beyond_the_queues_limit_gets_429(site):
    server = site.serve()
    copies = f"WITH RECURSIVE t(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM t WHERE i < {limits.MAX_QUEUED_PROBLEMS})"
    server.client.submit([SHAPE])
    columns = "job_id, position, task_id, op, m, n, k, groups, dtype, gpu, num_sms, space, timing, status"
    filler = f"{copies} SELECT {columns.replace('position', 'i')} FROM job_problems, t"
    site.execute(f"INSERT INTO job_problems ({columns}) {filler}")
    response = server.http.post("/v1/jobs", json={"shapes": [SHAPE | {"m": 1}]})
    assert (response.status_code, "limit of 200,000" in response.json()["detail"]) == (429, True)


def test_the_web_process_loads_neither_torch_nor_cuda(server):
    server.client.best_configs([SHAPE, SHAPE | {"groups": 8}])
    server.client.submit(model=SMALL_MODEL, m=[1])
    libraries = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert "sqlite" in libraries
    assert [name for name in ("libtorch", "libtriton", "libcuda", "nvrtc", "cuda/bindings") if name in libraries] == []
