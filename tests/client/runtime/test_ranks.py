"""The ranks of one server run on one book."""

from types import SimpleNamespace

import pytest
import torch
from torch import distributed

from tilebook.client.runtime import ranks, session
from tilebook.client.runtime.kernel_set import Scope
from tilebook.tuner.books.keys import make_problem

CPU = torch.device("cpu")
NORM = make_problem(4096, 5120, op="rmsnorm", gpu="h100")


@pytest.fixture
def start_rank(monkeypatch):
    """Starts one rank after another in this process, with a real store between them."""
    store = distributed.TCPStore("127.0.0.1", 0, is_master=True)
    world = SimpleNamespace(WORLD=SimpleNamespace(get_group_store=lambda: store))
    monkeypatch.setattr(distributed, "group", world)
    monkeypatch.setattr(distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(distributed, "get_world_size", lambda: 3)
    monkeypatch.setattr(ranks, "_CHUNK_BYTES", 100)
    monkeypatch.setenv("TRITON_INTERPRET", "1")

    def start(book):
        monkeypatch.setattr(session, "_started", False)
        monkeypatch.setenv("TILEBOOK_BOOK", str(book.path))
        session.serve(Scope(), CPU)
        return session.current().holding(session.gpu_of(CPU), interpreted=True)

    return start


def test_a_rank_that_finds_a_newer_book_takes_the_first_ranks(start_rank, write_book, caplog):
    first, newer = write_book(NORM, rank=0), write_book(NORM, rank=1)
    for _ in range(2):
        assert start_rank(first).found.frozen.id == first.id
    assert not caplog.records
    late = start_rank(newer)
    assert late.found.frozen.id == first.id
    assert late.kernel_set.choose(NORM) == first.configs[0] != newer.configs[0]
    assert f"found book {newer.id}, but takes {first.id}" in caplog.text


def test_processes_that_are_no_ranks_keep_their_books(start_rank, write_book, monkeypatch):
    monkeypatch.setattr(distributed, "get_world_size", lambda: 1)
    for book in write_book(NORM, rank=0), write_book(NORM, rank=1):
        assert start_rank(book).found.frozen.id == book.id
