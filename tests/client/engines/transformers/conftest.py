import pytest

from support import interpreter


@pytest.fixture(autouse=True)
def large_tiles(monkeypatch):
    interpreter.prefer_large_tiles(monkeypatch)
