"""`tilebook tune --out`, on fake GPUs, in processes that cannot import the server's libraries."""

import gzip
import json
import os
import signal
import subprocess
from contextlib import ExitStack

import pytest

from support.servers import SMALL_MODEL, result_for, wait_for
from tilebook.kernels.gpus import H100, H200
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book, parse_book
from tilebook.tuner.books.files import locked, read_book_bytes, write_whole
from tilebook.tuner.books.keys import make_problem

ABSENT = "alembic dbos fastapi prometheus_client pydantic_settings sqlalchemy starlette tilebook.service torch uvicorn"
MODEL = ("config.json", "--m", "1,2,4,8", "--op", "gemm")


@pytest.fixture
def tune(site):
    (site.folder / "config.json").write_text(json.dumps(SMALL_MODEL))
    (site.folder / "shapes.csv").write_text("m,n,k\n1,256,512\n2,256,512\n")
    (site.folder / "base").mkdir()
    (site.folder / "base/sitecustomize.py").write_text(f"import sys; sys.modules |= dict.fromkeys({ABSENT.split()})")

    def start(*arguments, out="book.json", gpus=1, **options):
        return site.start("tune", *arguments, "--out", out, "--json", gpus=gpus, path=[site.folder / "base"], **options)

    return start


def statuses(process, status=0):
    assert process.wait(120) == status, process.err
    return [result["status"] for result in json.loads(process.out)["results"]]


def entries(file):
    return list(parse_book(read_book_bytes(file)).book) if file.exists() else []


def book_of(*problems, gpu=H100, revision=None):
    book = Book()
    for problem in problems:
        book.add(problem, Entry.of(result_for(problem, revision=revision)))
    return dump_book(book, gpu)


def test_a_run_that_is_stopped_twice_ends_with_the_book_of_a_job(site, tune):
    file, held = site.folder / "book.json", []
    for number, m in (signal.SIGKILL, 4), (signal.SIGINT, 8):
        with site.hold(m) as wait_until_held:
            process = tune(*MODEL)
            wait_until_held()
            assert process.stop(number) in (130, -signal.SIGKILL)
        assert entries(file)[: len(held)] == held
        assert len(entries(file)) > len(held)
        held = entries(file)
    assert statuses(process, 130).count("pending") == 16 - len(held)
    assert statuses(tune(*MODEL)).count("reused") == len(held)
    assert not (site.folder / "tilebook.db").exists()
    assert [each.name for each in site.folder.glob(".book*")] == [".book.json.lock"]

    # The same request through the database, consolidation included.
    assert site.run("tune", *MODEL, gpus=1).returncode == 0
    assert site.run("export", "job.json", "--gpu", "h100").returncode == 0
    assert file.read_bytes() == (site.folder / "job.json").read_bytes()
    assert statuses(tune(*MODEL, "--gpu", "h100", gpus=0)) == ["reused"] * 16


def test_what_the_file_holds_stays_and_so_does_what_another_process_adds(site, tune):
    file, asked = site.folder / "book.json.gz", make_problem(1, 256, 512, gpu="h100", timing="plain")
    other, later = asked._replace(n=512), asked._replace(n=1024)
    file.write_bytes(gzip.compress(book_of(asked, other, revision="old")))
    file.chmod(0o640)
    with site.hold(1) as wait_until_held:
        process = tune("--shapes", "shapes.csv", "--timing", "plain", out=file, TILEBOOK_URL="not even an address")
        wait_until_held()
        file.write_bytes(gzip.compress(book_of(asked, other, later, revision="old")))
    assert statuses(process) == ["timed", "timed"]
    kept = [(problem.m, problem.n, entry.revision == "old") for problem, entry in entries(file)]
    assert kept == [(1, 256, True), (1, 256, False), (2, 256, False), (1, 512, True), (1, 1024, True)]
    assert (file.read_bytes()[:2], file.stat().st_mode & 0o777) == (b"\x1f\x8b", 0o640)


def test_a_run_with_its_own_temporary_folder_waits_for_another_writer(site, tune):
    file, theirs = site.folder / "book.json", make_problem(1, 512, 512, gpu="h100")
    (site.folder / "container").mkdir()
    (site.folder / "container/link.json").symlink_to(file)
    with ExitStack() as writer:
        with site.hold(1) as wait_until_held:
            options = {"out": "container/link.json", "TMPDIR": str(site.folder / "container")}
            process = tune("--shapes", "shapes.csv", "--timing", "plain", **options)
            wait_until_held()
            writer.enter_context(locked(file))
        wait_for(lambda: any((site.folder / "cache/trials").glob("*")))  # it has a result to save
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        write_whole(file, book_of(theirs))
    assert statuses(process) == ["timed", "timed"]
    assert [(problem.m, problem.n) for problem, _ in entries(file)] == [(1, 256), (2, 256), (1, 512)]


def test_a_written_file_and_its_name_are_both_on_disk(tmp_path, monkeypatch):
    file, synced = tmp_path / "book.json", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, file.exists())))
    write_whole(file, b"{}")
    assert synced == [(file.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_failure_keeps_the_rest_and_force_times_again(site, tune):
    (site.folder / "book.json").touch()  # as mktemp leaves it
    assert statuses(tune("--shapes", "shapes.csv", FAKE_FAILING_M="2"), 1) == ["timed", "failed"]
    assert len(entries(site.folder / "book.json")) == 1
    assert statuses(tune("--shapes", "shapes.csv", "--force")) == ["timed", "timed"]
    assert site.timings == 4


OF_ANOTHER_RELEASE = book_of(make_problem(1, 256, 512, gpu="h100"), revision="new").replace(b'"full"', b'"newer"')


@pytest.mark.parametrize(
    ("content", "arguments", "out", "message"),
    [
        (b'{"hidden_size": 8}', [], "book.json", "book.json: is not a Tilebook book"),
        (book_of(gpu=H200), [], "book.json", "book.json: is a book for NVIDIA H200, and this run is for NVIDIA H100"),
        (OF_ANOTHER_RELEASE, [], "book.json", "book.json: has 1 entries of another release"),
        (b"", [], "nowhere/book.json", "cannot write nowhere/book.json: No such file"),
        (b"", [], "base", "base: is not a regular file"),
        (b"", ["--gpu", "h100,h200"], "new.json", "gpu: a book file holds one GPU type"),
        (b"", ["--gpu", "h200"], "new.json", "tuning needs an NVIDIA H200"),
        (b"", ["--tp", "2"], "new.json", "tp: applies to a model"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_what_cannot_work_is_refused_before_any_tuning(site, tune, content, arguments, out, message):
    (site.folder / "book.json").write_bytes(content)
    process = tune("--shapes", "shapes.csv", *arguments, out=out)
    assert (process.wait(60), process.err.count("\n"), site.timings) == (1, 1, 0)
    assert process.err.startswith(f"tilebook: {message}")
    assert (site.folder / "book.json").read_bytes() == content
    assert not (site.folder / "new.json").exists()


def test_under_invariance_a_row_whose_op_has_no_such_space_keeps_its_default(site, tune):
    (site.folder / "mixed.csv").write_text("op,m,n,k,space\ngemm,1,256,512,\ngemm,2,256,512,full\n,8,256,,\n")
    assert statuses(tune("--shapes", "mixed.csv", "--op", "softmax", TILEBOOK_INVARIANT="1")) == ["timed"] * 3
    spaces = {problem.m: problem.space for problem, _ in entries(site.folder / "book.json")}
    assert spaces == {1: "invariant", 2: "full", 8: "triton"}
