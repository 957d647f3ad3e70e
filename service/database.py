"""Opens the database and brings its schema up to date."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from tilebook import migrations
from tilebook.kernels.errors import InputError, TilebookError

_BUSY_SECONDS = 30
_MIGRATION_LOCK = int.from_bytes(b"tilebook")


@contextmanager
def open_database(url: str) -> Iterator[sa.Engine]:
    """Creates or upgrades the database. Any number of processes may do so at once."""
    engine = _create_engine(url)
    try:
        _migrate(engine)
        yield engine
    except DBAPIError as error:
        raise TilebookError(f"the database {engine.url} failed: {error.orig}") from error
    finally:
        engine.dispose()


def upsert(connection: sa.Connection, table: sa.Table, values: Mapping[str, object]) -> None:
    insert = sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
    connection.execute(insert.values(values).on_conflict_do_update(index_elements=table.primary_key, set_=values))


def _create_engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url and url.drivername in ("postgresql", "postgresql+psycopg"):
        return sa.create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True)
    # Workers are processes of their own, so a database in memory would not do.
    if not url or url.drivername != "sqlite" or not url.database or url.database == ":memory:":
        raise InputError("TILEBOOK_DB", "must be sqlite:///FILE or postgresql://USER@HOST/DATABASE")
    path = Path(url.database).expanduser().absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    engine = sa.create_engine(url.set(database=str(path)), connect_args={"timeout": _BUSY_SECONDS})
    sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # Taking the write lock first makes a second writer wait, where upgrading a read lock would fail.
    connection.isolation_level = "IMMEDIATE"
    connection.execute("PRAGMA foreign_keys = ON")
    # With a write-ahead log this survives any crash of a process, and spares each result a flush to disk.
    connection.execute("PRAGMA synchronous = NORMAL")


def _migrate(engine: sa.Engine) -> None:
    config = Config()
    config.set_main_option("script_location", f"{migrations.__name__}:.")
    with _migration_lock(engine) as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise TilebookError(f"the database {engine.url} is from a newer Tilebook: {error}") from error


@contextmanager
def _migration_lock(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction that covers changes of the schema, and that one process has at a time."""
    if engine.dialect.name == "sqlite":
        # Switching to the write-ahead log fails, rather than waits, when another process does it too.
        with FileLock(f"{engine.url.database}.lock"), engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("BEGIN")  # the driver would begin only at the first INSERT
            yield connection
    else:
        with engine.begin() as connection:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            yield connection
