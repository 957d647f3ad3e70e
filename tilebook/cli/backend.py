"""Where a command does its work: on the service at `TILEBOOK_URL`, or else on the database."""

import importlib.util
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tilebook.client.remote.http import Client
from tilebook.kernels.errors import TilebookError

if TYPE_CHECKING:
    from tilebook.cli.direct import Direct

_SERVER_MODULES = ("alembic", "dbos", "fastapi", "pydantic_settings", "sqlalchemy", "uvicorn")


def has_service() -> bool:
    return bool(os.environ.get("TILEBOOK_URL"))


def has_database() -> bool:
    """False for a base install, which could not read one, unless one is named all the same."""
    return _has_server_libraries() or bool(os.environ.get("TILEBOOK_DB"))


def _has_server_libraries() -> bool:
    return all(importlib.util.find_spec(name) for name in _SERVER_MODULES)


def database_url(purpose: str) -> str:
    """Call this before importing from `tilebook.service`, whose libraries the base install lacks."""
    if not _has_server_libraries():
        raise TilebookError(f"{purpose} needs the server's libraries: install the extra, tilebook[server]")
    from tilebook.service.settings import Settings

    return Settings.read().db


@contextmanager
def connect(command: str) -> Iterator["Client | Direct"]:
    if has_service():
        with Client() as client:
            yield client
        return
    url = database_url(f"{command} without TILEBOOK_URL")
    from tilebook.cli.direct import Direct
    from tilebook.service.db.database import open_database

    with open_database(url) as engine:
        yield Direct(engine)
