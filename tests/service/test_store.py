import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from support.servers import result_for
from tilebook import InputError, TilebookError
from tilebook.service import store, tables
from tilebook.service.batches import batches
from tilebook.service.database import open_database
from tilebook.service.mirror import Mirror
from tilebook.tuner.keys import make_problem


def gemm(m, n=256, gpu="h100"):
    return make_problem(m, n, 512, gpu=gpu)


@pytest.fixture
def engine(site):
    with open_database(site.database_url) as engine:
        yield engine


def test_migrations_build_the_declared_schema(engine):
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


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


def test_a_database_of_a_newer_release_is_refused(site):
    site.add()
    with closing(sqlite3.connect(site.folder / "tilebook.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(TilebookError, match="newer Tilebook"):
        site.add()


def test_a_file_that_is_no_database_is_left_alone(site):
    path = site.folder / "tilebook.db"
    path.write_text("m,n,k\n" * 100)
    with pytest.raises(TilebookError, match="not a database"):
        site.add()
    assert path.read_text() == "m,n,k\n" * 100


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
