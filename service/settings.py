"""The environment variables of the service."""

import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


def _default_database() -> str:
    return f"sqlite:///{platformdirs.user_data_path('tilebook') / 'tilebook.db'}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TILEBOOK_", env_ignore_empty=True)

    db: str = Field(default_factory=_default_database)
    """A SQLAlchemy URL."""
