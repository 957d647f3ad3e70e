"""Jobs through a real server, database, queue and worker. Only the GPU is fake."""

from dataclasses import replace

import pytest

from support.servers import SMALL_MODEL, result_for
from tilebook.service import tables
from tilebook.service.orders import make_order
from tilebook.service.schemas import JobRequest
from tilebook.tuner.keys import make_problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.results import Trial

FAILING_M, BROKEN_M = 1001, 1002


@pytest.fixture(scope="module")
def server(shared_site):
    return shared_site.serve(gpus=1, FAKE_FAILING_M=str(FAILING_M), FAKE_BROKEN_M=str(BROKEN_M))


def shapes(n, *ms):
    return [{"m": m, "n": n, "k": 512} for m in ms]


def test_a_job_is_tuned_and_served_at_once(server):
    response = server.http.post("/v1/jobs", json={"shapes": shapes(256, 128, 1, 16), "name": "'; [b]"})
    assert (response.status_code, response.headers["Location"]) == (202, f"/v1/jobs/{response.json()['id']}")
    job = server.finish(server.client.job(response.json()["id"]))
    assert (job.status, job.name, job.total, job.timed, job.message) == ("done", "'; [b]", 3, 3, None)
    assert job.created_at <= job.started_at <= job.finished_at
    results = server.client.job_results(job.id)
    assert [result.m for result in results] == [128, 1, 16]
    for result, answer in zip(results, server.client.best_configs(shapes(256, 128, 1, 16)), strict=True):
        assert (answer.source, answer.time_us, answer.baseline_us) == ("measured", result.time_us, result.baseline_us)
        assert answer.config.items() >= result.config.items()
    assert server.client.jobs(limit=1) == [job]
    assert server.client.cancel(job.id) == job


def test_what_is_tuned_is_timed_again_only_by_force(shared_site, server):
    server.tune(*shapes(264, 1, 2))
    timings, rows = shared_site.timings, shared_site.count(tables.results)
    assert server.client.submit(shapes(264, 1, 2)).status == "done"
    more = server.tune(*shapes(264, 1, 2, 4))
    assert (more.reused, more.timed, shared_site.timings) == (2, 1, timings + 1)
    forced = server.tune(*shapes(264, 1, 2), force=True)
    assert (forced.reused, forced.timed, shared_site.timings) == (0, 2, timings + 3)
    assert shared_site.count(tables.results) == rows + 3


def test_a_stale_result_is_timed_again(shared_site, server):
    shared_site.add(result_for(make_problem(16, 272, 512, gpu="h100"), revision="old"))
    assert server.tune(*shapes(272, 16)).timed == 1


def test_two_queued_jobs_for_one_shape_time_it_once(shared_site, server):
    before = shared_site.timings
    jobs = [server.client.submit(shapes(280, 1, 2, 4)) for _ in range(2)]
    assert sorted((job.timed, job.reused) for job in map(server.finish, jobs)) == [(0, 3), (3, 0)]
    assert shared_site.timings == before + 3


def test_a_problem_fails_alone(server):
    job = server.tune(*shapes(288, 16, FAILING_M, 2048))
    assert (job.status, job.timed, job.failed) == ("done", 2, 1)
    failure = server.client.job_results(job.id)[1]
    assert (failure.status, failure.reason, failure.time_us) == ("failed", "too [big]", None)
    assert server.client.best_config(FAILING_M, 288, 512).source != "measured"


def test_an_error_of_the_tuner_fails_the_job_and_spares_the_worker(server):
    job = server.tune(*shapes(296, BROKEN_M))
    assert (job.status, job.message) == ("failed", "every problem failed")
    assert server.client.job_results(job.id)[0].reason == "the GPU fell off the bus"
    assert server.tune(*shapes(296, 16)).status == "done"


def test_only_a_models_job_ends_by_choosing_few_configs(shared_site, server):
    request = {"model": SMALL_MODEL, "m": [16], "op": "gemm", "gpu": "h100"}
    first, *others = make_order(JobRequest.parse(request)).problems
    common, rare = ({**space_of(first).baseline(first).fields(), "stages": stages} for stages in (4, 5))
    # The first problem's winner is barely ahead of the config that all the others use.
    near_tie = (Trial(rare, "timed", 10.0, 0.1), Trial(common, "timed", 10.01, 0.1))
    shared_site.add(
        replace(result_for(first, config=rare), trials=near_tie), *(result_for(each, config=common) for each in others)
    )
    rows = shared_site.count(tables.results)

    as_shapes = server.tune(*(problem._asdict() for problem in (first, *others)), *shapes(312, 16))
    assert (as_shapes.timed, server.client.job_results(as_shapes.id)[0].config) == (1, rare)

    job = server.tune(**request)
    assert (job.status, job.timed, job.reused) == ("done", 0, 1 + len(others))
    assert [result.config for result in server.client.job_results(job.id)] == [common] * job.total
    assert server.client.best_config(first.m, first.n, first.k).time_us == 10.01
    assert shared_site.count(tables.results) == rows + 2


def test_a_job_for_another_gpu_waits_and_says_so(server):
    job = server.client.submit(shapes(304, 16), gpu="h200")
    assert server.tune(*shapes(304, 16)).status == "done"
    job = server.client.job(job.id)
    assert (job.status, job.message) == ("queued", "no worker fits this job: it waits for one with NVIDIA H200")
    assert server.client.cancel(job.id).status == "cancelled"


@pytest.mark.parametrize(("method", "path"), [("GET", "0"), ("GET", "0/results"), ("DELETE", "0")])
def test_an_unknown_job_is_not_found(server, method, path):
    response = server.http.request(method, f"/v1/jobs/{path}")
    assert (response.status_code, response.json()["field"]) == (404, "id")
