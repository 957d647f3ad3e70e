from concurrent.futures import ThreadPoolExecutor

import pytest

from support.servers import result_for
from tilebook import InputError
from tilebook.service import limits
from tilebook.service.db import store, tables
from tilebook.service.db.database import open_database
from tilebook.service.db.mirror import Mirror
from tilebook.service.errors import QueueFullError
from tilebook.service.jobs import dispatch
from tilebook.service.jobs.board import JobBoard
from tilebook.service.jobs.specs import JobSpec
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.search.batches import batches


def gemm(m, n=256, gpu="h100"):
    return make_problem(m, n, 512, gpu=gpu)


def order_of(*problems):
    return JobSpec(list(problems), force=False, for_model=False, name=None, priority="normal")


@pytest.fixture
def site(each_site):
    return each_site


@pytest.fixture
def engine(site):
    with open_database(site.database_url) as engine:
        yield engine


def test_a_result_comes_back_whole_and_the_newest_counts(site, engine):
    newer = result_for(gemm(16), 9.0)
    site.add(result_for(gemm(16), 8.0), newer, result_for(gemm(16), 7.0, "old"), result_for(gemm(32), 7.0, "old"))
    with engine.connect() as connection:
        assert store.current_results(connection, [gemm(16), gemm(32), gemm(64)]) == [newer]
    assert site.count(tables.results) == 4


def test_a_mirror_misses_nothing_of_concurrent_writers(engine):
    mirror = Mirror(engine)

    def write(m):
        with engine.begin() as connection:
            store.add_results(connection, [result_for(gemm(m))])
        mirror.refresh()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(1, 101)))
    assert sorted(problem.m for problem, _ in mirror.book) == list(range(1, 101))
    assert mirror.result_count == 100


def test_jobs_submitted_at_once_share_one_task(site, engine):
    board = JobBoard(engine)
    with ThreadPoolExecutor(8) as pool:
        jobs = list(pool.map(board.submit, [order_of(gemm(16))] * 8))
    assert (len({job.id for job in jobs}), site.count(tables.tasks)) == (8, 1)


def test_a_full_queue_refuses_a_job_whole_until_there_is_room(site, engine, monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUEUED_PROBLEMS", 3)
    board = JobBoard(engine)
    first = board.submit(order_of(gemm(1), gemm(2, gpu="h200")))
    with pytest.raises(QueueFullError, match="2 problems are queued"):
        board.submit(order_of(gemm(3), gemm(4)))
    assert site.count(tables.jobs) == 1
    board.cancel(first.id)
    board.submit(order_of(gemm(3), gemm(4)))
    with engine.connect() as connection:
        assert dispatch.queued_problems(connection) == 2


@pytest.mark.parametrize("url", ["results.db", "sqlite://", "sqlite:///:memory:", "mysql:///tilebook"])
def test_an_unusable_url_names_the_setting(url):
    with pytest.raises(InputError, match="TILEBOOK_DB"), open_database(url):
        pass


def test_batches_keep_weight_shapes_whole_and_gpus_apart():
    long = [gemm(m) for m in range(100, 0, -1)]
    singles = [gemm(1, n) for n in (512, 1024)]
    assert list(batches([*long[:50], singles[0], gemm(1, gpu="h200"), singles[1], *long[50:]])) == [
        long[::-1],
        singles,
        [gemm(1, gpu="h200")],
    ]
