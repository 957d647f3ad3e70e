"""A web process and workers that differ in one kernel, as they do during an upgrade."""

from support.servers import SMALL_MODEL, wait_for
from tilebook.service.db import tables

OTHER_SOFTMAX = {"FAKE_REVISION": "other", "FAKE_REVISED": "softmax"}


def gemm(m, n=256):
    return {"m": m, "n": n, "k": 512}


def softmax(m):
    return {"op": "softmax", "m": m, "n": 256}


def test_a_change_to_softmax_holds_up_only_softmax(each_site):
    site = each_site
    server = site.serve()
    mixed = server.client.submit([softmax(1), gemm(1)], priority="low")
    model = server.client.submit(model=SMALL_MODEL, m=[2], priority="high")
    for miss in (softmax(16), gemm(16)):
        server.client.best_config(**miss)
    site.worker(0, **OTHER_SOFTMAX)

    assert server.finish(model).timed == model.total
    wait_for(lambda: server.client.best_config(**gemm(16)).source == "measured")
    assert site.timed[model.total :] == ["gemm 1x256x512", "gemm 16x256x512"], "in the order of their priorities"
    mixed = server.client.job(mixed.id)
    assert (mixed.status, mixed.timed) == ("queued", 1)
    assert "it needs softmax at revision" in mixed.message
    [worker] = server.http.get("/v1/workers").json()["workers"]
    assert (worker["same_revision"], worker["other_ops"]) == (False, ["softmax"])
    assert [miss["job_id"] for miss in server.http.get("/v1/misses").json()["misses"] if miss["op"] == "softmax"] == [
        None
    ]

    site.worker(1)
    assert server.finish(mixed).timed == 2
    wait_for(lambda: server.client.best_config(**softmax(16)).source == "measured")
    wait_for(lambda: site.count(tables.tasks) == 0)


def test_an_idle_worker_with_other_kernels_helps_a_busy_one(site):
    server = site.serve(gpus=1)
    with site.hold(3) as held:
        first = server.client.submit([gemm(3)])
        held()
        second = server.client.submit([gemm(4, 264)])
        site.worker(1, **OTHER_SOFTMAX)
        assert server.finish(second).timed == 1
    assert (server.finish(first).timed, site.timings) == (1, 2)


def test_a_miss_that_failed_is_tried_again_only_when_its_own_kernel_changes(site):
    def tries_after_restart(m, **changes):
        server = site.serve(gpus=1, FAKE_FAILING_M="8", **changes)
        server.client.best_config(**gemm(8))
        server.client.best_config(**gemm(m))
        wait_for(lambda: server.client.best_config(**gemm(m)).source == "measured")
        wait_for(lambda: all(job.ended for job in server.client.jobs()))
        server.process.stop()
        return site.timed.count("gemm 8x256x512")

    assert tries_after_restart(16) == 1
    assert tries_after_restart(24, **OTHER_SOFTMAX) == 1
    assert tries_after_restart(32, FAKE_REVISION="other", FAKE_REVISED="gemm") == 2
