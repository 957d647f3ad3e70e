"""PostgreSQL as sites really set it up."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import psycopg
import pytest
import sqlalchemy as sa

from support.servers import Server, Site, wait_for
from tilebook import InputError
from tilebook.service.db.database import _create_engine, address_of, lock_writes, open_database
from tilebook.service.jobs import queues

SHAPES = [{"m": m, "n": n, "k": 512} for m in range(1, 9) for n in (256, 512, 768)]


def scalar(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.description and cursor.fetchone()[0]


@pytest.mark.parametrize(
    "password", ["top@secret99", "top@secret99/x", "top@secret99?x", "top@x:secret99", "@@secret99"]
)
def test_an_at_sign_in_a_password_is_refused_without_showing_it(password):
    with pytest.raises(InputError, match="%40") as caught:
        _create_engine(f"postgresql://tilebook:{password}@127.0.0.1/tilebook")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "rest", ["u:top%40secret@127.0.0.1/db", "u@site:secret@127.0.0.1/db", "u@127.0.0.1/db?password=a@secret"]
)
def test_other_at_signs_are_taken(rest):
    engine = _create_engine(f"postgresql://{rest}")
    assert (engine.url.host, "secret" in address_of(engine)) == ("127.0.0.1", False)


def test_a_writer_waits_its_turn_under_a_stricter_default(postgres_site):
    url = postgres_site.database_url
    scalar(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET default_transaction_isolation = 'repeatable read'")

    def write():
        with engine.begin() as connection:
            lock_writes(connection)

    with open_database(url) as engine, ThreadPoolExecutor(1) as pool:
        with postgres_site.writing():
            second = pool.submit(write)
            wait_for(lambda: scalar(url, "SELECT count(*) FROM pg_locks WHERE NOT granted"))
        second.result()


def test_waiting_to_migrate_the_queues_does_not_hold_up_the_process_that_migrates(postgres):
    url, has_tried = postgres.new_database(), threading.Event()
    scalar(url, "CREATE TABLE queue (id int)")
    # An index build waits for each transaction that it catches with a snapshot. This isolation makes that certain.
    waiter = _create_engine(url).execution_options(isolation_level="REPEATABLE READ")
    sa.event.listen(waiter, "after_cursor_execute", lambda *sent: queues._TRY_LOCK in sent and has_tried.set())
    with patch.object(queues.DBOS, "migrate") as migrate, ThreadPoolExecutor(1) as pool:
        with psycopg.connect(url) as holder:
            assert holder.execute(queues._TRY_LOCK).fetchone() == (True,)
            waiting = pool.submit(queues._migrate, waiter)
            assert has_tried.wait(60)
            scalar(f"{url}?options=-clock_timeout%3D10s", "CREATE INDEX CONCURRENTLY ON queue (id)")  # as DBOS does
            migrate.assert_not_called()
        waiting.result()
        migrate.assert_called_once()
    waiter.dispose()


def test_a_worker_keeps_to_three_connections(postgres_site):
    server = postgres_site.serve()
    postgres_site.worker(TILEBOOK_DB=f"{postgres_site.database_url}?application_name=worker").wait_to_say("ready")
    job, counts = server.client.submit(SHAPES), []
    while not (counts and server.client.job(job.id).ended):
        query = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'worker'"
        counts.append(scalar(postgres_site.database_url, query))
    assert 1 <= max(counts) <= 3


def test_a_fleet_starts_and_works_behind_pgbouncer_in_transaction_mode(postgres, tmp_path):
    with postgres.pooled(postgres.new_database()) as url, Site(tmp_path, url) as site:
        processes = [site.start("serve", "--port", 0), site.worker(0), site.worker(1)]
        job = Server(processes[0]).tune(*SHAPES)
        assert (job.status, job.timed) == ("done", len(SHAPES))
        for process in processes:
            assert process.poll() is None, process.err
            assert "prepared statement" not in process.err
