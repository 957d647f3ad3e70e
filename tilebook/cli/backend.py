"""Where a command does its work: on the service at `TILEBOOK_URL`, or else on the database."""

import importlib.util
import os

from tilebook.kernels.errors import TilebookError

_SERVER_MODULES = ("alembic", "dbos", "fastapi", "filelock", "pydantic_settings", "sqlalchemy", "uvicorn")


def has_service() -> bool:
    return bool(os.environ.get("TILEBOOK_URL"))


def database_url(purpose: str) -> str:
    """Call this before importing from `tilebook.service`, whose libraries the base install lacks."""
    if not all(importlib.util.find_spec(name) for name in _SERVER_MODULES):
        raise TilebookError(f"{purpose} needs the server's libraries: pip install 'tilebook[server]'")
    from tilebook.service.settings import Settings

    return Settings().db
