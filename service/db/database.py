"""Opens the database and brings its schema up to date."""

import logging
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from tilebook import migrations
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.service.db.tables import result_counter
from tilebook.tuner.books.files import sync_folder

T = TypeVar("T")

_BUSY_SECONDS = 30
# Without these, a database host that has vanished is waited for until TCP gives up. The URL may override them.
_POSTGRESQL_DEFAULTS = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "20"}
# The most connections of a process on PostgreSQL, where a hundred is a server's default. DBOS uses the same pool.
WEB_CONNECTIONS = 10
_CONNECTIONS = 3
_MIGRATION_LOCK = int.from_bytes(b"tilebook")

logger = logging.getLogger(__name__)


@contextmanager
def open_database(url: str, connections: int = _CONNECTIONS) -> Iterator[sa.Engine]:
    """Creates or upgrades the database. Any number of processes may do so at once."""
    engine = _create_engine(url, connections)
    try:
        _migrate(engine)
        yield engine
    except DBAPIError as error:
        raise TilebookError(f"the database {address_of(engine)} failed: {cause_of(error)}") from error
    finally:
        engine.dispose()


def lock_writes(connection: sa.Connection) -> None:
    """Until the transaction ends, no other process changes results, jobs, tasks or misses. Readers do not wait."""
    if connection.dialect.name == "postgresql":
        # A holder that freezes, or whose host vanishes, would otherwise stop the whole fleet.
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{_BUSY_SECONDS}s'")
    connection.execute(result_counter.update().values(last_id=result_counter.c.last_id))


@contextmanager
def writing(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction that holds `lock_writes`."""
    with engine.begin() as connection:
        lock_writes(connection)
        yield connection


def insert_into(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that can say what to do on a conflict."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def upsert(connection: sa.Connection, table: sa.Table, values: Mapping[str, object]) -> None:
    insert = insert_into(connection, table).values(values)
    connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=values))


def count_rows(connection: sa.Connection, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(table).where(*conditions)).scalar_one()


def chunks(values: Sequence[T], size: int = 1000) -> Iterator[Sequence[T]]:
    """Both databases limit a statement's parameters."""
    return (values[start : start + size] for start in range(0, len(values), size))


def address_of(engine: sa.Engine) -> str:
    """The URL for messages. It has no password, which may also be given as a parameter."""
    return str(engine.url.set(query={}))


def cause_of(error: SQLAlchemyError) -> str:
    """The database's own words, without the statement and its parameters."""
    return str(error.orig if isinstance(error, DBAPIError) else error).strip().partition("\n")[0]


def warn_unless_durable(engine: sa.Engine) -> None:
    """`fsync` is the whole server's, so no transaction can switch it on."""
    with engine.connect() as connection:
        if engine.dialect.name == "postgresql" and connection.exec_driver_sql("SHOW fsync").scalar() == "off":
            logger.warning("PostgreSQL runs with fsync = off, so a power cut can lose results or damage the database")


def _create_engine(text: str, connections: int = _CONNECTIONS) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # A password ends at its first @. The rest would pass for a host, database or parameter, and show in messages.
    in_values = f"{url.username}{[*url.query.values()]}".count("@") if url and url.database else 0
    if text.startswith("postgresql") and (text.count("@") - in_values > 1 or "@" in f"{url and url.host}"):
        raise InputError("TILEBOOK_DB", "has more than one @; write one that is part of the password as %40")
    if url and url.drivername in ("postgresql", "postgresql+psycopg"):
        url = url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **url.query})
        engine = sa.create_engine(
            url,
            pool_pre_ping=True,
            pool_size=connections,
            max_overflow=0,
            isolation_level="READ COMMITTED",  # under a stricter default, waiting for `lock_writes` ends in an error
        )
        sa.event.listen(engine, "begin", _configure_transaction)
        return engine
    # Workers are processes of their own, so a database in memory would not do.
    if not url or url.drivername != "sqlite" or not url.database or url.database == ":memory:":
        raise InputError("TILEBOOK_DB", "must be sqlite:///FILE or postgresql://USER@HOST/DATABASE")
    path = Path(url.database).expanduser().absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    engine = sa.create_engine(url.set(database=str(path)), connect_args={"timeout": _BUSY_SECONDS})
    sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


@sa.event.listens_for(sa.Engine, "do_connect")
def _prepare_nothing(dialect: sa.Dialect, _record: object, _arguments: object, options: dict[str, object]) -> None:
    """Behind a pooler, each transaction may get another session. For every engine, as DBOS makes one to migrate."""
    if dialect.driver == "psycopg":
        options["prepare_threshold"] = None


@sa.event.listens_for(sa.Engine, "connect")
def _flush_each_commit(connection: object, _record: object) -> None:
    """So that a power cut loses nothing that was acknowledged. For every engine, as DBOS makes its own."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the drive's cache


def _configure_transaction(connection: sa.Connection) -> None:
    """For each transaction, since a pooler neither takes settings at the start nor keeps those of a session."""
    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_BUSY_SECONDS}s'; SET LOCAL synchronous_commit = on")


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # Taking the write lock first makes a second writer wait, where upgrading a read lock would fail.
    connection.isolation_level = "IMMEDIATE"
    connection.execute("PRAGMA foreign_keys = ON")


def _alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", f"{migrations.__name__}:.")
    return config


def _migrate(engine: sa.Engine) -> None:
    config = _alembic_config()
    scripts = ScriptDirectory.from_config(config)
    with _migration_lock(engine) as connection:
        current = MigrationContext.configure(connection).get_current_revision()
        if current and current not in {script.revision for script in scripts.walk_revisions()}:
            raise TilebookError(
                f"the database {address_of(engine)} is from a newer Tilebook (schema {current}); "
                "upgrade Tilebook, or restore a copy from before the upgrade"
            )
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        if current == scripts.get_current_head():
            return
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver would begin only at the first INSERT
            if current:
                _copy_sqlite(Path(f"{engine.url.database}"), current)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _copy_sqlite(path: Path, schema: str) -> None:
    """SQLite's own backup, since a copy of the file would lack what is still in the write-ahead log."""
    copy = path.with_name(f"{path.name}.schema-{schema}.bak")
    partial = copy.with_suffix(".partial")
    try:
        partial.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(partial)) as target:
            source.backup(target)
        partial.replace(copy)
        sync_folder(path.parent)  # or a power cut could keep the upgrade and lose its copy
    except (sqlite3.Error, OSError) as error:
        raise TilebookError(f"{path} was not upgraded, because it could not be copied to {copy}: {error}") from error


@contextmanager
def _migration_lock(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction that one process has at a time."""
    if engine.dialect.name == "sqlite":
        # Switching to the write-ahead log fails, rather than waits, when another process does it too.
        with FileLock(f"{engine.url.database}.lock"), engine.begin() as connection:
            yield connection
    else:
        with engine.begin() as connection:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")  # another's migration may take long
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            yield connection
