import pytest

from tilebook.client import cap, session


@pytest.fixture(autouse=True)
def fresh_session(monkeypatch):
    """Each test starts as a new process would, and leaves no book or cap behind."""
    monkeypatch.setattr(cap, "override", None)
    session.hold()
    monkeypatch.setattr(session, "_started", False)
    yield
    session.hold()
