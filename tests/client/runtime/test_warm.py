"""Filling the cache ahead of time, with real compilers and no GPU."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from support.faulty import Scripted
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
    assert (done.returncode, done.err) == (0, "")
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


def test_a_books_kernel_whose_compiler_keeps_dying_is_skipped_with_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path / "cache"))
    (tmp_path / "gate").touch()
    sound, doomed, dropped = Scripted(tmp_path, "sound", kills=1), Scripted(tmp_path, "doomed", kills=9), []
    kernel_set = SimpleNamespace(builds=[sound, doomed], fallbacks={sound}, drop=dropped.extend)
    assert (list(precompile(kernel_set).cubins), dropped) == ([sound], [doomed])
    [warning] = caplog.messages
    assert "skipping 1 of the book's kernels" in warning
    assert "SIGKILL" in warning


def test_it_needs_no_home(tmp_path, monkeypatch):
    (tmp_path / "home").touch()  # permissions would not stop root
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("TRITON_CACHE_DIR", raising=False)
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path / "cache"))
    done = subprocess.run([sys.executable, "-Pm", "tilebook", "warm", "--gpu", "l4", "--ops", "transpose"])
    assert done.returncode == 0
    assert any((tmp_path / "cache" / "cubins").iterdir())


def test_the_caches_folder_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TILEBOOK_CACHE", "~/kernels")
    assert cubins.cache_folder() == tmp_path / "kernels"


def test_halved_cubins_in_both_caches_come_back_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    problem = make_problem(8, 512, op="transpose", gpu="h100")
    build = space_of(problem).build(space_of(problem).baseline(problem), problem)
    kernel_set = SimpleNamespace(builds=[build], fallbacks={build})
    whole = precompile(kernel_set).cubins
    for file in [*tmp_path.glob("cache/cubins/*"), *tmp_path.glob("triton/*/*.cubin")]:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert precompile(kernel_set) == (whole, 1)
    assert cubins.cached(build) == whole[build]
