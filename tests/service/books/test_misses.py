from concurrent.futures import ThreadPoolExecutor

import pytest

from support.servers import result_for, wait_for
from tilebook.kernels.gpus import H100
from tilebook.service import limits
from tilebook.service.books.misses import Misses
from tilebook.service.db import tables
from tilebook.service.db.database import open_database
from tilebook.service.db.mirror import Mirror
from tilebook.service.jobs.board import JobBoard
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.books.keys import autotune_problem, make_problem

FAILING_M = 1024


@pytest.fixture(scope="module")
def site(each_shared_site):
    return each_shared_site


@pytest.fixture(scope="module")
def server(site):
    return site.serve(gpus=1, FAKE_FAILING_M=str(FAILING_M))


def gemm(m, n, gpu="h100"):
    return make_problem(m, n, 512, gpu=gpu)


def misses_of(server, n):
    listed = server.http.get("/v1/misses", params={"limit": 200}).json()["misses"]
    return {miss["m"]: miss["count"] for miss in listed if miss["n"] == n}


def wait_until_measured(server, *problems):
    """Reads the book, since a lookup would itself be a miss."""
    wait_for(lambda: set(problems) <= dict(parse_book(server.client.book(problems[0].gpu).data).book).keys())


def test_lookups_and_reports_are_counted_by_bucket_until_it_is_measured(site, server):
    # No worker has this GPU, so nothing is tuned.
    shape = {"n": 256, "k": 512, "gpu": "h200"}
    server.client.best_config(100, **shape, policy="waves")
    server.client.best_config(17, **shape)
    server.client.best_configs([shape | {"m": m} for m in (18, 20, 1 << 20)])
    server.client.report_misses({gemm(19, 256, "h200"): 10})
    wait_for(lambda: misses_of(server, 256) == {20: 13, 8192: 1})
    site.add(result_for(gemm(20, 256, "h200")))
    wait_for(lambda: misses_of(server, 256) == {8192: 1})
    wait_until_measured(server, gemm(20, 256, "h200"))  # a sweep may drop the miss before the mirror has the result
    assert server.http.post("/v1/misses", json={"misses": [shape | {"m": 19}]}).json()["recorded"] == 0


def test_an_op_that_only_the_client_has_does_not_cost_its_other_misses(server):
    shape = {"m": 16, "n": 264, "k": 512, "gpu": "h200"}
    reply = server.http.post("/v1/misses", json={"misses": [shape | {"op": "gemm_fp4"}, shape]}).json()
    assert (reply["recorded"], reply["unknown"], misses_of(server, 264)) == (1, 1, {16: 1})
    assert reply["message"].startswith("misses[0].op: 'gemm_fp4' is not")


def test_misses_are_tuned_most_used_first_and_after_any_job(site, server):
    with site.hold(3) as held:
        server.client.submit([{"m": 3, "n": 272, "k": 512}])
        held()
        before = site.timings
        server.client.report_misses({gemm(16, 280): 1, gemm(16, 288): 30, gemm(16, 296): 20})
        wait_for(lambda: server.client.jobs(1)[0].priority == "idle")
        server.client.submit([{"m": 16, "n": 304, "k": 512}], priority="low")
    wait_until_measured(server, gemm(16, 280))
    assert site.timed[before + 1 :] == [f"gemm 16x{n}x512" for n in (304, 288, 296, 280)]


def test_a_miss_that_fails_is_not_tried_again(site, server):
    server.client.report_misses({gemm(FAILING_M, 312): 5})
    wait_for(lambda: server.client.jobs(1)[0].status == "failed")
    server.client.report_misses({gemm(FAILING_M, 312): 5, gemm(16, 312): 1})
    wait_until_measured(server, gemm(16, 312))
    assert site.timed.count(f"gemm {FAILING_M}x312x512") == 1


def test_eight_ranks_make_one_job_and_agree_on_their_book_through_a_retune(site, server):
    site.add(result_for(gemm(1, 320)))
    book_id = server.client.publish().id
    other = site.serve()
    jobs = site.count(tables.jobs)

    def rank(number):
        client = (server, other)[number % 2].client
        client.best_config(41 + number % 4, 320, 512)
        client.report_misses({gemm(48, 320): 1})
        return client.book(book_id=book_id)

    with ThreadPoolExecutor(8) as pool:
        before = set(pool.map(rank, range(8)))
        wait_until_measured(server, gemm(48, 320))
        assert (site.count(tables.jobs) - jobs, site.timed.count("gemm 48x320x512")) == (1, 1)
        assert server.tune({"m": 1, "n": 320, "k": 512}, force=True).timed == 1
        assert len(before | set(pool.map(rank, range(8)))) == 1


def test_only_the_most_used_are_kept(each_site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MISSES", 3)
    with open_database(each_site.database_url) as engine:
        misses = Misses(engine, Mirror(engine), JobBoard(engine), tune=False)
        for n in (8, 16, 24, 32, 8):
            misses.note(gemm(1, n))
        misses.sweep()
        assert {miss.n: miss.count for miss in misses.most_used(10)} == {8: 2, 16: 1, 24: 1}
        misses.record({gemm(1, 40): 10**30, gemm(1, 48): 5})
        assert [(miss.n, miss.count) for miss in misses.most_used(10)] == [(40, 10**9), (48, 5), (8, 2)]


@pytest.mark.parametrize("junk_gpu", ["h100", "h200"])
def test_huge_counts_do_not_shut_other_misses_out_and_are_forgotten(each_site, monkeypatch, junk_gpu):
    monkeypatch.setattr(limits, "MAX_MISSES", 10)
    with open_database(each_site.database_url) as engine:
        misses = Misses(engine, Mirror(engine), JobBoard(engine), tune=False)
        misses.record({gemm(1, 8 * n, junk_gpu): 10**9 for n in range(1, 11)})
        for n in (800, 808):
            misses.record({gemm(1, n): 5})
        kept = [miss.n for miss in misses.most_used(20)]
        assert (len(kept), set(kept[-2:])) == (10, {800, 808})
        each_site.execute("UPDATE misses SET seen_at = '2020-01-01 00:00:00.000000' WHERE n < 800")
        misses.record({gemm(1, 800): 1})
        assert [miss.n for miss in misses.most_used(20)] == [800, 808]


def test_misses_of_autotuned_kernels_push_out_neither_gemms_nor_each_other(each_site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MISSES", 4)
    with open_database(each_site.database_url) as engine:
        misses = Misses(engine, Mirror(engine), JobBoard(engine), tune=False)
        misses.record({gemm(1, n): 1 for n in (8, 16, 24, 32)} | {autotune_problem("users.rare", "", H100): 1})
        misses.record({autotune_problem("users.dynamic", f"n={n}", H100): 100 for n in range(20)})
        assert [miss.op for miss in misses.most_used(20)] == ["gemm"] * 4 + ["users.dynamic"] * 3 + ["users.rare"]
