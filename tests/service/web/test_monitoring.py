"""The metrics, and the routes behind the dashboard."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.servers import result_for, wait_for
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.keys import make_problem

SHAPE = {"n": 2120, "k": 7168}  # no shipped book has it


@pytest.fixture(scope="module")
def server(each_shared_site):
    each_shared_site.add(
        result_for(make_problem(16, **SHAPE), 8.0),
        result_for(make_problem(16, **SHAPE), 9.0, revision="other"),
        result_for(make_problem(64, **SHAPE), 12.0, revision="other"),
    )
    return each_shared_site.serve(gpus=1, TILEBOOK_TUNE_MISSES="0")


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return sum(s.value for f in families for s in f.samples if s.name == f"tilebook_{name}" and s.labels == labels)


def test_lookups_are_counted_by_source_and_timed_by_route(server):
    server.client.best_config(16, **SHAPE)
    server.client.best_configs([{"m": m, **SHAPE} for m in (16, 15, 64, 4096, 8192)])
    counts = {"measured": 2, "nearest": 1, "stale": 1, "predicted": 2}
    assert {source: metric(server, "lookups_total", source=source) for source in counts} == counts
    assert [metric(server, "lookup_seconds_count", route=route) for route in ("single", "batch")] == [1, 1]


def test_the_queue_counts_shared_work_once_and_empties_into_tuning_time(server, each_shared_site):
    shapes = [{"m": m, "n": 256, "k": 256} for m in (1, 2, 3)]
    with each_shared_site.hold(2) as held:
        jobs = [server.client.submit(shapes) for _ in range(2)]
        held()
        assert metric(server, "queued_problems", gpu=H100.name) == 2
        assert metric(server, "workers", gpu=H100.name, state="busy") == 1
    ended = [server.finish(job) for job in jobs]
    assert [job.status for job in ended] == ["done", "done"]
    assert metric(server, "queued_problems", gpu=H100.name) == 0
    assert metric(server, "tuning_seconds_sum", status="done") > 0
    wait_for(lambda: server.http.get("/v1/workers").json()["workers"][0]["state"] == "idle")


def test_a_curve_prefers_this_revision_and_marks_the_others(server):
    points = server.http.get("/v1/curve", params=SHAPE).json()["points"]
    assert [(point["m"], point["time_us"], point["stale"]) for point in points] == [(16, 8, False), (64, 12, True)]
    assert server.http.get("/v1/candidates", params={"m": 64, **SHAPE}).status_code == 404
    found = server.http.get("/v1/candidates", params={"m": 64, "revision": "other", **SHAPE}).json()
    assert [each["outcome"] for each in found["candidates"]] == ["timed", "hung"]


@pytest.mark.parametrize(
    ("path", "field"),
    [("shapes?limit=0", "limit"), ("curve?n=8&k=100", "k"), ("candidates?m=1&n=8&k=128&revision=%00", "revision")],
)
def test_bad_input_names_its_field(server, path, field):
    response = server.http.get(f"/v1/{path}")
    assert (response.status_code, response.json()["field"]) == (422, field)
