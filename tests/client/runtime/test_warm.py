"""Filling the cache ahead of time, with real compilers and no GPU."""

import json

import pytest

from support.servers import Site
from tilebook.client.remote.book_source import Source
from tilebook.client.runtime.kernel_set import KernelSet
from tilebook.client.runtime.precompile import precompile
from tilebook.kernels.gpus import H100
from tilebook.kernels.runtime import cubins
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of


def test_a_warm_cache_leaves_nothing_to_fetch_or_compile(write_book, tmp_path, monkeypatch):
    # The command sees the package's books, and would compile all that they have for any op of a model.
    problem, ops = make_problem(8, 512, 256, op="matmul_fp16", gpu="h100"), ["matmul_fp16", "transpose"]
    book = write_book(problem)
    with Site(tmp_path) as site:
        done = site.run("warm", book.path, "--ops", ",".join(ops), "--json")
    assert done.returncode == 0, done.err
    facts = json.loads(done.out)
    assert (facts["book"], facts["gpu"], facts["compiled"]) == (book.id, H100.name, facts["kernels"])

    monkeypatch.setenv("TILEBOOK_CACHE", facts["cache"])
    frozen = Source(book_id=book.id).find(H100).frozen
    compiled = precompile(KernelSet(H100, [frozen.book], ops))
    assert compiled.fresh == 0
    assert compiled.cubins[space_of(problem).build(book.configs[0], problem)].image.startswith(b"\x7fELF")


def test_a_cache_that_cannot_be_written_still_gives_every_cubin(tmp_path, monkeypatch, caplog):
    (tmp_path / "cache").touch()  # permissions would not stop root
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path / "cache"))
    kernel_set = KernelSet(H100, [], ["transpose"])
    assert set(precompile(kernel_set).cubins) == set(kernel_set.builds)
    assert not any(map(cubins.cached, kernel_set.builds))
    assert len(caplog.messages) == 1


@pytest.mark.parametrize(("book", "message"), [("missing.json", "nor a file"), ("0" * 16, "names no service")])
def test_warm_fails_without_its_book(book, message, tmp_path):
    with Site(tmp_path) as site:
        done = site.run("warm", book)
    assert done.returncode == 1
    assert message in done.err
