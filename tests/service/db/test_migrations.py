import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from support.servers import Server, result_for
from tilebook import TilebookError, migrations
from tilebook.service.db import database, tables
from tilebook.service.db.database import open_database
from tilebook.tuner.books.keys import make_problem

RESULT = result_for(make_problem(16, 256, 512, gpu="h100"))
NEXT_REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "next", {head!r}

def upgrade():
    op.add_column("results", sa.Column("watts", sa.Integer))
    {more}
"""


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Gives this process one more revision, until `monkeypatch.undo`."""

    def install(more=""):
        config = database._alembic_config()
        head = database.ScriptDirectory.from_config(config).get_current_head()
        scripts = shutil.copytree(migrations.__path__[0], tmp_path / "scripts")
        (scripts / "versions" / "next.py").write_text(NEXT_REVISION.format(head=head, more=more))
        config.set_main_option("script_location", str(scripts))
        monkeypatch.setattr(database, "_alembic_config", lambda: config)

    return install


def differences(url):
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with engine.connect() as connection:
        return compare_metadata(MigrationContext.configure(connection), tables.metadata)


def test_migrations_build_the_declared_schema(each_site):
    each_site.add()
    assert differences(each_site.database_url) == []


def test_two_servers_migrate_an_empty_database_at_once_and_share_it(each_site):
    first, second = map(Server, [each_site.start("serve", "--port", 0) for _ in range(2)])
    job = first.client.submit([{"m": 16, "n": 256, "k": 512}])
    assert second.client.cancel(job.id).status == "cancelled"
    assert each_site.count(tables.result_counter) == 1


def test_an_upgrade_keeps_results_and_the_older_release_then_refuses(each_site, next_release, monkeypatch):
    each_site.add(RESULT)
    next_release()
    assert each_site.count(tables.results) == 1
    monkeypatch.undo()
    with pytest.raises(TilebookError, match="newer Tilebook"):
        each_site.add()
    assert [change[0] for change in differences(each_site.database_url)] == ["remove_column"]


def test_a_failed_upgrade_changes_nothing(each_site, next_release, monkeypatch):
    each_site.add(RESULT)
    next_release("op.execute('DROP TABLE missing')")
    with pytest.raises(TilebookError, match="missing"):
        each_site.add()
    monkeypatch.undo()
    assert (differences(each_site.database_url), each_site.count(tables.results)) == ([], 1)


def test_a_sqlite_file_is_copied_first_so_an_upgrade_can_be_rolled_back(site, next_release, monkeypatch):
    # While a connection is open, the result is only in the write-ahead log.
    with open_database(site.database_url) as engine, engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        site.add(RESULT)
        assert list(site.folder.glob("*.bak")) == []
        next_release()
        site.add(RESULT)
    monkeypatch.undo()
    [copy] = site.folder.glob("tilebook.db.schema-*.bak")
    copy.replace(site.folder / "tilebook.db")
    assert site.count(tables.results) == 1


def test_a_newer_releases_file_is_not_touched(site):
    path = site.folder / "tilebook.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    before = path.read_bytes()
    serve = site.run("serve", "--no-worker", "--port", 0)
    assert (serve.returncode, serve.err.count("\n"), path.read_bytes()) == (1, 1, before)
    assert "newer Tilebook" in serve.err


def test_a_file_that_is_no_database_is_left_alone(site):
    path = site.folder / "tilebook.db"
    path.write_text("m,n,k\n" * 100)
    with pytest.raises(TilebookError, match="not a database"):
        site.add()
    assert path.read_text() == "m,n,k\n" * 100


def first_release_with_jobs(url, jobs, problems, overlapping=False):
    """Each job has timed the same problems, and then replaced the result of every other one with its final choice."""
    engine, config = database._create_engine(url), database._alembic_config()
    rows = {"jobs": [], "results": [], "job_problems": []}
    for job in range(jobs):
        began, timed, ended = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=3 * job + at) for at in range(3))
        began = rows["jobs"][0]["created_at"] if job and overlapping else began
        options = {"priority": "normal", "revision": "", "force": True, "for_model": True, "skipped": []}
        rows["jobs"].append({"id": str(job), "ending": "done", "created_at": began, "finished_at": ended} | options)
        for position in range(problems):
            key = RESULT.problem._replace(m=position + 1)._asdict()
            for moment in [timed, ended + timedelta(seconds=1)][: 1 + position % 2]:
                rows["results"].append(vars(RESULT) | key | {"id": len(rows["results"]) + 1, "created_at": moment})
            place = {"job_id": str(job), "position": position, "status": "timed", "result_id": len(rows["results"])}
            rows["job_problems"].append(key | place)
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        for name, values in rows.items():
            connection.execute(sa.Table(name, sa.MetaData(), autoload_with=connection).insert(), values)
    engine.dispose()


def test_jobs_of_the_same_problems_are_each_traced_to_their_own_results(each_site):
    first_release_with_jobs(each_site.database_url, jobs=3, problems=2)
    with open_database(each_site.database_url) as engine, engine.connect() as connection:
        links = connection.execute(sa.select(tables.added_results.c["result_id", "addition_id"])).all()
    assert sorted(links) == [(index + 1, str(index // 3)) for index in range(9)]


@pytest.mark.parametrize("overlapping", [False, True])
def test_the_upgrade_of_a_first_release_is_linear_in_its_jobs(tmp_path, overlapping):
    def steps_to_upgrade(jobs):
        first_release_with_jobs(url := f"sqlite:///{tmp_path}/{jobs}.db", jobs, problems=20, overlapping=overlapping)
        engine, steps = database._create_engine(url), []
        sa.event.listen(engine, "connect", lambda raw, _: raw.set_progress_handler(lambda: steps.append(1), 100))
        database._migrate(engine)
        engine.dispose()
        return len(steps)

    assert steps_to_upgrade(100) < 12 * steps_to_upgrade(10)
