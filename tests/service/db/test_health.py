"""A database that is full, stalls, or goes back in time under a running web process."""

import resource

import pytest

from support.servers import result_for, wait_for
from tilebook.service.db import watch
from tilebook.service.db.database import open_database
from tilebook.service.db.mirror import Mirror
from tilebook.tuner.books.keys import make_problem


def gemm(m):
    return make_problem(m, 256, 512, gpu="h100")


@pytest.fixture
def watching(each_site, monkeypatch):
    for name in ("_WRITE_SECONDS", "_READ_OVERDUE_SECONDS", "_WRITE_OVERDUE_SECONDS"):
        monkeypatch.setattr(watch, name, getattr(watch, name) / 10)
    with open_database(each_site.database_url) as engine:
        watching = watch.Watch(engine, Mirror(engine))
        with watching.running():
            yield watching


def test_a_full_disk_is_degraded_until_there_is_room(site):
    server = site.serve()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    assert server.http.post("/v1/jobs", json={"shapes": [{"m": 16, "n": 256, "k": 512}]}).status_code == 503
    assert server.http.get("/healthz").json()["status"] == "degraded"
    wait_for(lambda: server.http.get("/healthz").json()["reason"].startswith("writes"))
    assert "tilebook_database_up 0" in server.http.get("/metrics").text
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_for(lambda: server.http.get("/healthz").json()["status"] == "ok")


def test_writes_that_stall_are_trouble(each_site, watching):
    with each_site.writing():
        wait_for(lambda: (watching.trouble or "").startswith("writes"))
    wait_for(lambda: not watching.trouble)


@pytest.mark.parametrize("new_database", ["postgresql"], indirect=True)
def test_reads_that_stall_are_trouble(each_site, watching):
    with open_database(each_site.database_url) as engine, engine.begin() as connection:
        connection.exec_driver_sql("LOCK TABLE results")
        wait_for(lambda: not watching.can_read, seconds=20)  # sooner than the read gives up
    wait_for(lambda: not watching.trouble)


@pytest.mark.parametrize("later", [[], [7], [7, 8], [7, 8, 9]])
def test_the_mirror_starts_again_when_ids_have_gone_back(each_site, later):
    each_site.add(*(result_for(gemm(m)) for m in (1, 2, 3)))
    with open_database(each_site.database_url) as engine:
        mirror = Mirror(engine)
        mirror.refresh()
        lost = "DELETE FROM result_trials WHERE result_id > 1", "DELETE FROM results WHERE id > 1"
        each_site.execute(*lost, "UPDATE result_counter SET last_id = 1")
        each_site.add(*(result_for(gemm(m)) for m in later))
        mirror.refresh()
    assert ([problem.m for problem, _ in mirror.book], mirror.result_count) == ([1, *later], 1 + len(later))
