"""Workers whose GPU is broken, and problems that no GPU can do."""

import os
import signal

import pytest

from support.servers import wait_for
from tilebook.tuner.measure.child import CannotStart, Child


def shapes(ns, ms):
    return [{"m": m, "n": n, "k": 512} for n in ns for m in ms]


def states(server):
    return [worker["state"] for worker in server.http.get("/v1/workers").json()["workers"]]


def fleet(site, *broken_ms):
    server = site.serve(TILEBOOK_TUNE_MISSES="0")
    for device, m in enumerate(broken_ms):
        site.worker(device, FAKE_BROKEN_M=m)
    wait_for(lambda: states(server) == ["idle"] * len(broken_ms))
    return server


def test_a_broken_worker_hands_its_task_on_and_takes_no_more(postgres_site):
    server = fleet(postgres_site, "1", "")
    with postgres_site.hold(2):  # so that the sound worker cannot take every task
        jobs = [server.client.submit(shapes([n], (1, 2, 3))) for n in range(256, 288, 8)]
        wait_for(lambda: states(server) == ["broken", "busy"])
    for job in map(server.finish, jobs):
        assert (job.status, job.timed, job.message) == ("done", 3, None)
        assert {result.reason for result in server.client.job_results(job.id)} == {None}
    wait_for(lambda: states(server) == ["broken", "idle"])
    assert server.http.get("/v1/workers").json()["workers"][0]["fault"] == "the GPU fell off the bus"


def test_a_problem_that_fails_everywhere_fails_alone_and_clears_the_workers(site):
    server = fleet(site, "2", "2")
    job = server.tune(*shapes((256, 264), (1, 2, 3)))
    assert (job.status, job.timed) == ("done", 4)
    assert job.message == "2 of 6 problems failed; the first, gemm 2x256x512: the GPU fell off the bus"
    wait_for(lambda: states(server) == ["idle", "idle"])


def test_a_lone_worker_that_fails_its_test_leaves_the_job_waiting(site):
    server = fleet(site, "256")  # which is also the m of its test
    job = server.client.submit(shapes(range(256, 304, 8), [256]))
    wait_for(lambda: "is broken: the GPU fell off" in (server.client.job(job.id).message or ""))
    site.worker(1)
    job = server.finish(job)
    assert (job.timed, job.failed) == (4, 2)


def test_a_child_that_is_killed_as_it_starts_is_started_again_unless_we_killed_it():
    child = Child("support.fakes:FakeTimer")
    child.start()
    os.kill(child._process.pid, signal.SIGKILL)
    assert child.call("driver", seconds=30) == "fake driver"
    child.close()
    child.start()
    child.kill()
    with pytest.raises(CannotStart, match="SIGKILL"):
        child.call("driver", seconds=30)
