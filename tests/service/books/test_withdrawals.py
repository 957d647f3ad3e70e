"""Taking back imports and jobs."""

import signal
from dataclasses import replace

import pytest

from support.servers import SMALL_MODEL, file_of, result_for, wait_for
from tilebook import InputError
from tilebook.kernels.gpus import H100, H200
from tilebook.service.db import origins, store
from tilebook.service.db.database import open_database
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.books.keys import autotune_problem, make_problem
from tilebook.tuner.books.results import Result


@pytest.fixture(scope="module")
def site(each_shared_site):
    return each_shared_site


@pytest.fixture(scope="module")
def server(site):
    return site.serve(gpus=1, TILEBOOK_TUNE_MISSES="0")


def gemm(m, n):
    return make_problem(m, n, 512, gpu="h100")


def take_in(server, n, times):
    return server.client.import_book(file_of(*(result_for(gemm(m, n), time_us) for m, time_us in times.items()))).id


def times_of(server, n):
    series = parse_book(server.client.book().data).book.series(gemm(1, n))
    return {m: entries[0].time_us for m, entries in series.items()}


def test_earlier_results_count_again_in_every_process_until_it_is_undone(site, server):
    other = site.serve(TILEBOOK_TUNE_MISSES="0")
    take_in(server, 256, {16: 10})
    before = server.client.book()
    bad = take_in(server, 256, {16: 99, 32: 99})
    wait_for(lambda: other.client.best_config(32, 256, 512).time_us == 99)
    withdrawn = server.client.withdraw(bad)
    assert (withdrawn.kind, withdrawn.results, server.client.book()) == ("import", 2, before)
    assert server.client.withdraw(bad) == withdrawn == server.client.additions(1)[0]
    wait_for(lambda: other.client.book() == before)
    assert [other.client.best_config(m, 256, 512).time_us for m in (16, 32)] == [10, None]
    assert server.http.get("/v1/candidates?m=32&n=256&k=512").status_code == 404
    assert server.client.book(book_id=bad)
    assert other.client.withdraw(bad, undo=True).withdrawn_at is None
    wait_for(lambda: times_of(server, 256) == {16: 99, 32: 99})


def test_undoing_does_not_bury_what_came_later_and_importing_again_does(server):
    first = take_in(server, 264, {16: 10, 32: 10})
    server.client.withdraw(first)
    take_in(server, 264, {16: 20})
    server.client.withdraw(first, undo=True)
    assert times_of(server, 264) == {16: 20, 32: 10}
    server.client.withdraw(first)
    assert server.client.import_book(server.client.book(book_id=first).data).added == 2
    assert times_of(server, 264) == {16: 10, 32: 10}


def test_an_entry_that_a_later_import_has_too_stays_until_both_are_withdrawn(server):
    bad, mended = take_in(server, 272, {16: 99, 32: 10}), take_in(server, 272, {16: 10, 32: 10})
    assert (server.client.withdraw(bad).kept, times_of(server, 272)) == (1, {16: 10, 32: 10})
    server.client.withdraw(mended)
    assert times_of(server, 272) == {}
    server.client.withdraw(bad, undo=True)
    assert times_of(server, 272) == {16: 99, 32: 10}


def test_a_job_gives_back_what_it_timed_and_not_what_it_reused(server):
    take_in(server, 280, {1: 5})
    shapes = [{"m": m, "n": 280, "k": 512} for m in (1, 2)]
    job = server.tune(*shapes, name="nightly")
    withdrawn = server.client.withdraw(job.id)
    assert (withdrawn.kind, withdrawn.name, withdrawn.results, times_of(server, 280)) == ("job", "nightly", 1, {1: 5})
    assert server.tune(*shapes).timed == 1


def test_a_shared_timing_goes_with_either_job_once_that_has_ended(site, server):
    with site.hold(3) as held:
        jobs = [server.client.submit([{"m": 3, "n": 288, "k": 512}]) for _ in range(2)]
        held()
        assert server.http.put(f"/v1/additions/{jobs[0].id}/withdrawal").status_code == 409
    for job in map(server.finish, jobs):
        server.client.withdraw(job.id)
        assert times_of(server, 288) == {}
        server.client.withdraw(job.id, undo=True)
        assert list(times_of(server, 288)) == [3]


def test_a_models_job_leaves_nothing(server):
    before = server.client.book()
    job = server.tune(model=SMALL_MODEL, m=[1, 16, 64], op="gemm")
    assert server.client.withdraw(job.id).results >= job.timed > 0
    assert server.client.book() == before


def test_a_choice_from_withdrawn_timings_goes_with_them(site):
    timed = result_for(gemm(16, 296))
    with site.writing() as connection:
        origins.record(connection, "timing", "job", store.add_results(connection, [timed]).values())
        origins.record(connection, "choice", "job", store.add_chosen(connection, [replace(timed, time_us=11)]).values())
        for withdrawn, left in ("choice", [10]), ("timing", []):
            origins.set_withdrawn(connection, withdrawn, True)
            assert [result.time_us for result in store.current_results(connection, [timed.problem])] == left
            origins.set_withdrawn(connection, withdrawn, False)


def test_an_unknown_id_is_named(server):
    with pytest.raises(InputError, match="no import or job 'abc'"):
        server.client.withdraw("abc")


def test_a_kill_leaves_a_change_whole_or_undone(site, server):
    bad = take_in(server, 304, {1: 99, 2: 99})
    # The process kills itself with all of its statements made, just before or just after the commit.
    hook = """
import os, signal
from sqlalchemy.engine.default import DefaultDialect
commit = DefaultDialect.do_commit
def do_commit(self, connection):
    cursor = connection.cursor()
    cursor.execute("SELECT 1 FROM additions WHERE id = '%s' AND withdrawn_at IS NOT NULL")
    changed = cursor.fetchall()
    if not changed or os.environ["KILL"] == "after":
        commit(self, connection)
    if changed:
        os.kill(os.getpid(), signal.SIGKILL)
DefaultDialect.do_commit = do_commit
"""
    (site.folder / "hook").mkdir()
    (site.folder / "hook" / "sitecustomize.py").write_text(hook % bad)
    for moment, left in ("before", 2), ("after", 0):
        killed = site.run("books", "withdraw", bad, path=[site.folder / "hook"], KILL=moment)
        assert killed.returncode == -signal.SIGKILL, killed.err
        with open_database(site.database_url) as engine, engine.connect() as connection:
            assert len(store.current_ids(connection, [gemm(1, 304), gemm(2, 304)])) == left
    wait_for(lambda: times_of(server, 304) == {})


def test_one_request_withdraws_all_of_a_kernel_whatever_added_it(each_site):
    def result(kernel, key, gpu=H100):
        return Result(autotune_problem(kernel, f"n={key}", gpu), "0" * 16, {"B": key}, 4.0, 0, None, (), "", "")

    def live():
        books = (parse_book(client.book(gpu.name).data).book for gpu in (H100, H200))
        return sorted((problem.op, problem.variant) for book in books for problem, _ in book)

    client, bad = each_site.serve().client, "a.<locals>/bad%"
    client.upload_results(H200, [result(bad, 0, H200)])
    client.withdraw(client.additions()[0].id)
    client.upload_results(H200, [result(bad, 1, H200)])
    client.upload_results(H100, [result(bad, 2), result("a.good", 1)])
    client.import_book(file_of(result(bad, 2), result(bad, 3)))
    before = live()
    withdrawal = client.withdraw_kernel(bad)
    assert (withdrawal.name, withdrawal.results, withdrawal.kept, live()) == (bad, 4, 0, [("a.good", "n=1")])
    client.upload_results(H100, [result(bad, 2), result(bad, 4)])  # a host sends again what the service lacks
    assert live() == [(bad, "n=4"), ("a.good", "n=1")]
    client.withdraw_kernel(bad)
    assert live() == [("a.good", "n=1")]
    for _ in range(2):
        client.withdraw_kernel(bad, undo=True)
    assert live() == sorted([*before, (bad, "n=4")])
    for kernel, undo in ("a.typo", False), ("a.good", True), ("\0", False), ("\0", True):
        with pytest.raises(InputError, match="kernel: "):
            client.withdraw_kernel(kernel, undo=undo)
