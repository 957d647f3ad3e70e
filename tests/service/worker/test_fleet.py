"""Several web processes and workers on one database, and what happens when one of them or the database goes down."""

import signal
import time

from support.servers import Server, wait_for
from tilebook.service.db import tables
from tilebook.tuner.books.bookfile import parse_book

FIVE_SHAPES = [{"m": m, "n": 256, "k": 512} for m in (1, 2, 4, 8, 16)]


def ready(*workers):
    for worker in workers:
        worker.wait_to_say("Worker ready")


def message_of(server, job):
    return server.client.job(job.id).message or ""


def test_a_job_spans_gpu_types_and_waits_for_workers_of_its_revision(postgres_site):
    site = postgres_site
    workers = site.worker(0), site.worker(1, FAKE_GPU="NVIDIA H200", FAKE_REVISION="other")
    first, second = map(Server, [site.start("serve", "--port", 0) for _ in range(2)])
    ready(*workers)
    job = first.client.submit(FIVE_SHAPES, gpu=["h100", "h200"])
    wait_for(lambda: second.client.job(job.id).timed == 5)
    wait_for(lambda: message_of(second, job).endswith("those with NVIDIA H200 have other"))
    site.worker(2, FAKE_GPU="NVIDIA H200")
    assert (first.finish(job).timed, site.timings) == (10, 10)
    time.sleep(1)  # by when every web process must have the results
    assert second.client.best_config(16, 256, 512, gpu="h200").source == "measured"


def test_a_frozen_workers_task_goes_to_another_and_its_late_result_is_dropped(each_site):
    site = each_site
    frozen, server = site.worker(0), site.serve()
    with site.hold(4) as held:
        job = server.client.submit(FIVE_SHAPES)
        held()
        # Frozen inside a write, it would hold SQLite's only lock. The test has that lock, so the worker does not.
        with site.writing():
            frozen.send_signal(signal.SIGSTOP)
            wait_for(lambda: frozen.state == "T")
        site.worker(1, FAKE_DEAD_SECONDS="2")
        held()
    assert server.finish(job).timed == 5
    frozen.send_signal(signal.SIGCONT)
    assert frozen.stop() == 0
    assert site.count(tables.results) == 5


def test_a_job_outlives_the_kill_of_its_web_process_and_of_a_worker(postgres_site):
    site = postgres_site
    worker, server = site.worker(0), site.serve()
    with site.hold(4) as held:
        job = server.client.submit(FIVE_SHAPES)
        held()
        for process in (server.process, worker):
            process.stop(signal.SIGKILL)
        site.worker(1, FAKE_DEAD_SECONDS="2")
        server = site.serve()
        assert server.client.job(job.id).timed == 2
        held()
    assert (server.finish(job).timed, site.timings, site.count(tables.results)) == (5, 5, 5)


def test_the_fleet_rides_out_a_crash_of_the_database(postgres, postgres_site):
    site = postgres_site
    worker, server = site.worker(0), site.serve(TILEBOOK_TUNE_MISSES="0")
    with site.hold(4) as held:
        running = server.client.submit(FIVE_SHAPES)
        held()
        queued = server.client.submit([{"m": 1, "n": 264, "k": 512}])
        wait_for(lambda: server.client.best_config(2, 256, 512).source == "measured")
        postgres.crash()
    try:
        worker.wait_to_say("waits for the database")
        wait_for(lambda: server.http.get("/healthz").json()["status"] == "degraded")
        assert server.client.best_config(2, 256, 512).source == "measured"
        assert server.client.best_config(2, 272, 512).source == "predicted"
        assert len(list(parse_book(server.client.book().data).book)) == 2
        assert server.http.post("/v1/jobs", json={"shapes": FIVE_SHAPES}).status_code == 503
    finally:
        postgres.start()
    assert (server.finish(running).timed, server.finish(queued).timed, site.count(tables.results)) == (5, 1, 6)
    wait_for(lambda: [miss for miss in server.http.get("/v1/misses").json()["misses"] if miss["n"] == 272])
    assert (worker.poll(), len(server.client.jobs())) == (None, 2)


def test_a_worker_stands_aside_while_something_else_uses_its_gpu(site):
    load = site.folder / "load-GPU-fake-0"
    load.write_text("97")
    (site.folder / "load-GPU-fake-1").write_text("[N/A]")
    site.worker(0)
    server = site.serve()
    job = server.client.submit(FIVE_SHAPES)
    wait_for(lambda: "something else is using" in message_of(server, job))
    assert (server.client.job(job.id).status, site.timings) == ("queued", 0)

    unreadable = site.worker(1)
    assert server.finish(job).timed == 5
    assert unreadable.stop() == 0
    assert unreadable.err.count("does not report the load") == 1

    job = server.client.submit(FIVE_SHAPES, force=True)
    load.write_text("0")
    assert server.finish(job).timed == 5


def test_two_containers_do_not_share_a_gpu(site):
    (elsewhere := site.folder / "container").mkdir()
    first = site.worker()
    ready(first)
    second = site.worker(FAKE_HOST="other", TMPDIR=str(elsewhere))
    second.wait_to_say("another container holds this GPU")
    assert first.stop() == 0
    ready(second)
