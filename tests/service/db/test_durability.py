"""What a power cut may not lose."""

import sqlite3

import psycopg
import sqlalchemy as sa

from support.postgres import Cluster
from support.servers import Site, result_for
from tilebook.service.db import tables
from tilebook.service.db.database import open_database
from tilebook.service.jobs.queues import Queues
from tilebook.tuner.books.keys import make_problem

FULL = 2


def test_sqlite_flushes_each_commit_of_ours_and_of_dbos_whatever_its_builds_default(site, monkeypatch):
    connect, levels = sqlite3.dbapi2.connect, {}

    def connect_with_a_weak_default(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def note(connection):
        [level] = connection.connection.driver_connection.execute("PRAGMA synchronous").fetchone()
        levels.setdefault(connection.engine, set()).add(level)

    monkeypatch.setattr(sqlite3.dbapi2, "connect", connect_with_a_weak_default)
    sa.event.listen(sa.Engine, "commit", note)
    try:
        with open_database(site.database_url) as engine:
            Queues(engine)
    finally:
        sa.event.remove(sa.Engine, "commit", note)
    assert len(levels) > 1 and set().union(*levels.values()) == {FULL}


def test_a_crash_of_postgresql_loses_no_result_though_its_commits_are_asynchronous(tmp_path):
    with Cluster() as cluster, Site(tmp_path, cluster.new_database()) as site:
        site.add()
        with psycopg.connect(site.database_url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET synchronous_commit = off")
            connection.execute("ALTER SYSTEM SET wal_writer_delay = '10s'")
            connection.execute("CHECKPOINT")
        cluster.crash()
        cluster.start()
        for m in range(1, 4):
            site.add(result_for(make_problem(m, 256, 512, gpu="h100")))
        cluster.crash()
        cluster.start()
        assert site.count(tables.results) == 3
        assert "fsync = off" in site.serve().process.err
