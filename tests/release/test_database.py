"""The present service on a database that a release wrote."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from release.recorded import RELEASES

from support.servers import Site
from tilebook import InputError
from tilebook.kernels.gpus import H100, H200
from tilebook.service.books.additions import Additions
from tilebook.service.db.database import open_database

CHANGED_KERNELS = set()
"""The (op, space) of each kernel that has been changed on purpose since a release. Its old results are `stale`."""

# The service works these out from today's kernel, which is free to change them.
_DERIVED = {"smem_bytes", "baseline"}
# Migrations rework these, and the tests of names and of the waiting job cover them.
_REWORKED = {
    "alembic_version",
    "tasks",
    "job_problems.task_id",
    "jobs.revision",
    "workers.revision",
    "name_moves.back_step",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory, database_url):
    with Site(tmp_path_factory.mktemp("site"), database_url) as site:
        yield site


@pytest.fixture(scope="module")
def held(release, site):
    return release.restore(site.database_url)


def rows_of(url):
    engine, metadata = (
        sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool),
        sa.MetaData(),
    )
    metadata.reflect(engine)
    with engine.connect() as connection:
        return {name: connection.execute(table.select()).mappings().all() for name, table in metadata.tables.items()}


@pytest.fixture(scope="module")
def migrated(site, held):
    """Every table's rows, before and after."""
    before = rows_of(site.database_url)
    site.add()
    return before, rows_of(site.database_url)


@pytest.fixture(scope="module")
def server(site, migrated):
    return site.serve(TILEBOOK_TUNE_MISSES="0")


def cut_to(old, new):
    """The stored fields of a reply that the old one has too."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: cut_to(old[name], new[name]) for name in (old.keys() & new.keys()) - _DERIVED}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def test_migrating_keeps_every_row_and_value(migrated):
    before, after = migrated
    for table in before.keys() - _REWORKED:
        columns = sorted({name for row in before[table] for name in row if f"{table}.{name}" not in _REWORKED})
        old, new = (sorted(repr([row[name] for name in columns]) for row in rows[table]) for rows in (before, after))
        assert new == old, table


def test_its_jobs_books_names_additions_and_deployments_read_as_they_did(server, held):
    for path, reply in held["replies"].items():
        new = server.http.get(path).json()
        for old, addition in zip(reply.get("additions", ()), new.get("additions", ()), strict=True):
            if old["kind"] == "upload":  # it is now listed under its kernel's name
                old["name"] = addition["name"]
        assert cut_to(reply, new) == cut_to(reply, reply), path


def test_its_names_go_back_to_where_they_would_have(server, held):
    client = server.client
    if "first" not in held:
        assert client.names() == []
        return
    first, book = ({H100.name: held[name]} for name in ("first", "book"))
    assert client.name("mixed").books[H200.name] == held["replies"]["/v1/names/mixed"]["book"]
    for name, earlier in {"prod": [first], "mixed": [first], "removed": [book, first], "revived": [first]}.items():
        assert [client.move_name_back(name).books for _ in earlier] == earlier, name
        with pytest.raises(InputError, match="no earlier book"):
            client.move_name_back(name)
    with pytest.raises(InputError, match="has been deleted"):
        client.move_name_back("orphan")


def test_its_results_are_measured_for_a_caller_with_its_kernels(server, held):
    for lookup in held["lookups"]:
        old = lookup["answer"]
        new = server.http.get("/v1/config", params=lookup["query"] | {"revision": old["revision"]}).json()
        assert (old["source"], cut_to(old, new)) == ("measured", cut_to(old, old))


def test_its_results_are_measured_for_todays_kernels_unless_those_have_changed(server, held):
    for lookup in held["lookups"]:
        old, new = lookup["answer"], server.client.best_config(**lookup["query"])
        if (old["op"], old["space"]) in CHANGED_KERNELS:
            assert new.source != "measured", lookup["query"]
        else:
            assert (new.source, new.time_us) == ("measured", old["time_us"]), f"{old}: see CHANGED_KERNELS"


def test_its_published_book_keeps_its_id_and_bytes(release, server, held):
    fetched = server.client.book(book_id=held["book"])
    assert (fetched.etag, fetched.data) == (f'"{release.book_id}"', release.book_file.read_bytes())


def test_its_finished_job_can_be_withdrawn(server, held):
    [job] = [job for job in server.client.jobs() if job.name == "finished"]
    before, count = server.client.book(), server.http.get("/healthz").json()["results"]
    assert server.client.withdraw(job.id).results == job.timed == len(held["lookups"])
    assert server.http.get("/healthz").json()["results"] == count - job.timed
    server.client.withdraw(job.id, undo=True)
    assert server.client.book() == before


def test_its_imports_and_what_a_models_job_replaced_are_traced_too(tmp_path):
    [release] = [each for each in RELEASES if each.name == "e8fb038"]  # the only one without additions
    url = f"sqlite:///{tmp_path / 'old.db'}"
    held = release.restore(url)
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        # As the release stores an import of the first result, and a job's final choice for the second.
        connection.executescript("""
            CREATE TEMP TABLE copies AS SELECT * FROM results WHERE id <= 2;
            UPDATE copies SET id = id + 100, created_at = '2100-01-01 00:00:00.000000';
            UPDATE copies SET compiler = 'book 0123456789abcdef' WHERE id = 101;
            INSERT INTO results SELECT * FROM copies;
            UPDATE jobs SET for_model = 1;
            UPDATE job_problems SET result_id = 102 WHERE result_id = 2;
        """)
    with open_database(url) as engine:
        imported, job = Additions(engine).newest(10)
    assert (imported.id, imported.results, job.results) == ("0123456789abcdef", 1, len(held["lookups"]) + 1)


def test_its_waiting_job_is_finished_by_todays_worker(site, server, held):
    job = server.client.job(held["waiting"])
    assert (job.status, job.name, job.priority) == ("queued", "waiting", "high")
    site.worker()
    job = server.finish(job)
    assert (job.status, job.timed, job.total) == ("done", 2, 2)
    for result in server.client.job_results(job.id):
        answer = server.client.best_config(result.m, result.n, op=result.op)
        assert (answer.source, answer.time_us) == ("measured", result.time_us)
