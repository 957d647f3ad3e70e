"""What happens to jobs when real processes are cancelled, stopped and killed."""

import os
import signal
import time

from support.servers import is_running, wait_for
from tilebook.service.db import tables

FIVE_SHAPES = [{"m": m, "n": 256, "k": 512} for m in (1, 2, 4, 8, 16)]
FOREVER = 600  # seconds for one problem, which only an interruption cuts short


def test_a_killed_worker_leaves_no_job_running_and_only_the_rest_is_timed(each_site):
    site = each_site
    worker = site.worker(FAKE_FATAL_M="4")
    server = site.serve()
    # Forced, so that it is the job's own record that spares the first two.
    job = server.client.submit(FIVE_SHAPES, force=True)
    assert worker.wait(60) == 9
    job = wait_for(lambda: (current := server.client.job(job.id)).status != "running" and current)
    assert (job.status, job.timed) == ("queued", 2)
    assert "no worker fits" in job.message
    before = site.timings
    site.worker()
    job = server.finish(job)
    assert (job.status, job.timed, site.timings - before, site.count(tables.results)) == ("done", 5, 3, 5)


def test_cancel_and_shutdown_interrupt_the_gpu_and_another_worker_takes_over(each_site):
    site = each_site
    slow = site.worker(seconds=FOREVER)
    server = site.serve()

    def start(job):
        wait_for(lambda: server.client.job(job.id).status == "running")
        return job

    first = start(server.client.submit(FIVE_SHAPES))
    second = server.client.submit(FIVE_SHAPES[:2])
    assert server.client.cancel(first.id).status == "cancelled"
    start(second)
    site.worker(device=1)
    assert slow.stop() == 0
    assert "Traceback" not in slow.err
    stopped = time.monotonic()
    assert server.finish(second).timed == 2
    assert time.monotonic() - stopped < 25, "it waited until the first worker counted as dead"
    assert (server.client.job(first.id).status, site.count(tables.results)) == ("cancelled", 2)


def test_serve_restarts_its_worker_and_parks_a_task_that_keeps_killing_it(each_site):
    server = each_site.serve(gpus=1, FAKE_FATAL_M="4")
    job = server.tune(*FIVE_SHAPES)
    assert (job.status, job.timed, job.failed) == ("done", 2, 3)
    assert "3 workers died" in server.client.job_results(job.id)[2].reason
    [worker] = server.process.children
    server.process.stop()
    assert not is_running(worker)


def test_each_gpu_gets_one_worker_which_dies_with_serve(site):
    server = site.serve(gpus=2, FAKE_GPU="Acme H900")
    server.process.wait_to_say(r"(?s)Worker ready.*Worker ready")
    assert [result.gpu for result in server.client.job_results(server.tune(FIVE_SHAPES[0]).id)] == ["Acme H900"]
    rival = site.worker()
    rival.wait_to_say("holds this GPU")
    workers = server.process.children
    assert len(workers) == 2
    os.kill(server.process.pid, signal.SIGKILL)
    wait_for(lambda: not any(map(is_running, workers)))
    rival.wait_to_say("Worker ready")
