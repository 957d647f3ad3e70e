"""The environment variables of the service."""

from typing import Self

import platformdirs
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from tilebook.kernels.errors import InputError
from tilebook.service.schemas import input_error


def _default_database() -> str:
    return f"sqlite:///{platformdirs.user_data_path('tilebook') / 'tilebook.db'}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TILEBOOK_", env_ignore_empty=True)

    db: str = Field(default_factory=_default_database)
    """A SQLAlchemy URL."""
    token: SecretStr | None = None
    """Allows everything."""
    read_token: SecretStr | None = None
    """Allows reads, and reports of misses."""
    public_reads: bool = False
    """Whether reads need no token, though one is set."""
    tune_misses: bool = True

    @classmethod
    def read(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            invalid = input_error(error.errors()[0])
            raise InputError(f"TILEBOOK_{invalid.field.upper()}", invalid.reason) from error
