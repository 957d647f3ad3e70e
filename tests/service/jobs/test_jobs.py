"""Jobs through a real server, database, queue and worker. Only the GPU is fake."""

import os
import signal
import time
from dataclasses import replace

import pytest

from support.servers import SMALL_MODEL, is_running, result_for, wait_for
from tilebook.kernels.gpus import H100
from tilebook.service.db import store, tables
from tilebook.service.db.database import open_database
from tilebook.service.jobs import tasks
from tilebook.service.jobs.schemas import JobRequest
from tilebook.service.jobs.specs import make_spec
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.results import Trial
from tilebook.tuner.ops import space_of

FAILING_M, BROKEN_M = 1001, 1002


@pytest.fixture(scope="module")
def site(each_shared_site):
    return each_shared_site


@pytest.fixture(scope="module")
def server(site):
    return site.serve(gpus=1, TILEBOOK_TUNE_MISSES="0", FAKE_FAILING_M=str(FAILING_M), FAKE_BROKEN_M=str(BROKEN_M))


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


def test_what_is_tuned_is_timed_again_only_by_force(site, server):
    server.tune(*shapes(264, 1, 2))
    timings, rows = site.timings, site.count(tables.results)
    assert server.client.submit(shapes(264, 1, 2)).status == "done"
    more = server.tune(*shapes(264, 1, 2, 4))
    assert (more.reused, more.timed, site.timings) == (2, 1, timings + 1)
    forced = server.tune(*shapes(264, 1, 2), force=True)
    assert (forced.reused, forced.timed, site.timings) == (0, 2, timings + 3)
    assert site.count(tables.results) == rows + 3


def test_a_stale_result_is_timed_again(site, server):
    site.add(result_for(make_problem(16, 272, 512, gpu="h100"), revision="old"))
    assert server.tune(*shapes(272, 16)).timed == 1


def test_jobs_that_want_one_shape_share_its_timing(site, server):
    before = site.timings
    with site.hold(3) as held:
        first = server.client.submit(shapes(280, 3, 4))
        held()
        others = [server.client.submit(shapes(280, 4, 8), force=force) for force in (False, True)]
        assert others[0].status == "running"
    assert [job.timed for job in map(server.finish, [first, *others])] == [2, 2, 2]
    assert site.timings == before + 3


def test_priority_decides_and_an_urgent_job_takes_its_shapes_along(site, server):
    with site.hold(3) as held:
        jobs = [server.client.submit(shapes(320, 3))]
        held()
        before = site.timings
        for priority, widths in (("low", (328, 336)), ("normal", (344,)), ("high", (336,)), ("normal", (352,))):
            jobs.append(server.client.submit([shapes(n, 16)[0] for n in widths], priority=priority))
    assert [(job.priority, job.timed) for job in map(server.finish, jobs[1:3])] == [("low", 2), ("normal", 1)]
    assert site.timed[before + 1 :] == [f"gemm 16x{n}x512" for n in (336, 344, 352, 328)]


def test_a_worker_can_tell_which_problems_come_next(site, server):
    with site.hold(3) as held:
        server.client.submit(shapes(432, 3))
        held()
        jobs = [server.client.submit(shapes(n, 16), priority=rank) for n, rank in ((440, "low"), (448, "high"))]
        with open_database(site.database_url) as engine, engine.connect() as connection:
            in_line = tasks.next_in_line(connection, H100.name, 9)
            assert [problem.n for task in in_line for problem in tasks.waiting_problems(connection, task)] == [448, 440]
    assert [job.timed for job in map(server.finish, jobs)] == [1, 1]


def test_cancel_stops_the_child_unless_another_job_wants_its_problem(site, server):
    before = site.timings
    with site.hold(5) as held_on_5:
        with site.hold(3) as held_on_3:
            first = server.client.submit(shapes(360, 3, 5, 6))
            child = held_on_3()
            second, third = (server.client.submit(shapes(360, *ms)) for ms in ((3, 6), (5,)))
            assert server.client.cancel(first.id).status == "cancelled"
            time.sleep(0.5)  # long enough for the worker to look
        assert held_on_5() == child
        server.client.cancel(third.id)
        wait_for(lambda: not is_running(child))
        assert server.finish(second).timed == 2
    assert site.timed[before:] == ["gemm 3x360x512", "gemm 6x360x512"]


def test_a_queued_task_outlives_its_job_only_for_another(site, server):
    with site.hold(3) as held:
        server.client.submit(shapes(368, 3))
        held()
        before = site.timings
        alone, shared, heir = (server.client.submit(shapes(*each)) for each in ((376, 1), (384, 1, 2), (384, 2)))
        for job in (alone, shared):
            server.client.cancel(job.id)
    assert server.finish(heir).timed == 1
    assert site.timed[before + 1 :] == ["gemm 2x384x512"]


def test_a_result_that_lands_while_a_job_waits_is_reused(site, server):
    with site.hold(3) as held:
        server.client.submit(shapes(392, 3))
        held()
        job = server.client.submit(shapes(400, 1, 2))
        site.add(result_for(make_problem(1, 400, 512, gpu="h100")))
    job = server.finish(job)
    assert (job.reused, job.timed) == (1, 1)


def test_a_killed_child_costs_one_candidate(site, server):
    with site.hold("3-check") as held:
        job = server.client.submit(shapes(408, 3, 4))
        os.kill(held(), signal.SIGKILL)
    assert server.finish(job).timed == 2
    with open_database(site.database_url) as engine, engine.connect() as connection:
        [result] = store.current_results(connection, [make_problem(3, 408, 512, gpu="h100")])
    assert [trial.reason for trial in result.trials if trial.reason] == ["its process was ended by SIGKILL"]


def test_a_write_that_keeps_failing_ends_the_job_with_the_reason(site, server):
    if site.database_url.startswith("sqlite"):
        when = "(SELECT n FROM results WHERE id = NEW.result_id) = 416"
        refuse = f"CREATE TRIGGER full_disk BEFORE INSERT ON result_trials WHEN {when} "
        site.execute(refuse + "BEGIN SELECT RAISE(ABORT, 'full_disk'); END")
    else:
        site.execute("ALTER TABLE results ADD CONSTRAINT full_disk CHECK (n <> 416)")
    rows = site.count(tables.results)
    job = server.tune(*shapes(416, 16))
    assert (job.status, site.count(tables.results)) == ("failed", rows)
    assert "full_disk" in server.client.job_results(job.id)[0].reason
    assert server.tune(*shapes(424, 16)).status == "done"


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


def test_only_a_models_job_ends_by_choosing_few_configs(site, server):
    request = {"model": SMALL_MODEL, "m": [16], "op": "gemm", "gpu": "h100"}
    first, *others = make_spec(JobRequest.parse(request)).problems
    common, rare = ({**space_of(first).baseline(first).fields(), "block_n": block_n} for block_n in (16, 24))
    # The first problem's winner is barely ahead of the config that all the others use.
    near_tie = (Trial(rare, "timed", 10.0, 0.1), Trial(common, "timed", 10.01, 0.1))
    site.add(
        replace(result_for(first, config=rare), trials=near_tie), *(result_for(each, config=common) for each in others)
    )
    rows = site.count(tables.results)

    as_shapes = server.tune(*(problem._asdict() for problem in (first, *others)), *shapes(312, 16))
    assert (as_shapes.timed, server.client.job_results(as_shapes.id)[0].config) == (1, rare)

    job = server.tune(**request)
    assert (job.status, job.timed, job.reused) == ("done", 0, 1 + len(others))
    assert [result.config for result in server.client.job_results(job.id)] == [common] * job.total
    assert server.client.best_config(first.m, first.n, first.k).time_us == 10.01
    assert site.count(tables.results) == rows + 2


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
