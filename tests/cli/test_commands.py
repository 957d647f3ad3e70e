"""The commands as users run them: in a process of their own where that matters, and else through `main`."""

import gzip
import json
import os
import signal
import socket

import pytest

from support.fakes import FAKE_H100
from support.servers import SMALL_MODEL, result_for, wait_for
from tilebook.kernels.gpus import H200
from tilebook.service.db import tables
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.jobs import free_gpu
from tilebook.tuner.jobs.free_gpu import gpu_lock

# Not pydantic, which typer itself needs.
SERVER_LIBRARIES = ("alembic", "dbos", "fastapi", "pydantic_settings", "sqlalchemy", "starlette", "torch", "uvicorn")
FIVE_SHAPES = "m,n,k\n" + "".join(f"{m},256,512\n" for m in (1, 2, 4, 8, 16))
QUERY = ("query", "--m", 16, "--n", 256, "--k", 512)


@pytest.fixture(autouse=True)
def files(site):
    (site.folder / "config.json").write_text(json.dumps(SMALL_MODEL))
    (site.folder / "shapes.csv").write_text(FIVE_SHAPES)
    (site.folder / "bad.csv").write_text("m,n,k\n16,256,512\n\n16,256,500\n")


@pytest.fixture(scope="module")
def server(shared_site):
    return shared_site.serve(gpus=1, TILEBOOK_TUNE_MISSES="0", FAKE_FAILING_M="1001")


def test_plan_prints_a_table_or_json(tilebook):
    status, out, _ = tilebook("plan", ".", "--tp", 2, "--json")
    layers = json.loads(out)
    assert status == 0
    assert {tuple(layer) for layer in layers} == {("name", "op", "n", "k", "groups", "variant", "format")}
    assert ("gemm", 2048, 1024) in [(layer["op"], layer["n"], layer["k"]) for layer in layers]
    table = tilebook("plan", "config.json", "--tp", 2)[1]
    assert all(layer["name"] in table for layer in layers)


def test_query_reads_the_database(site, tilebook):
    assert json.loads(tilebook(*QUERY, "--json")[1])["source"] == "predicted"
    site.add(result_for(make_problem(16, 256, 512, gpu="h100"), 2.5))
    out = tilebook(*QUERY)[1]
    assert "measured" in out
    assert "2.50 us" in out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("query", "--m", 16), "Missing option '--n'"),
        (("query", "--m", 16, "--n", 256, "--k", 100), "k: "),
        ((*QUERY, "--policy", "[b]"), "'--policy'"),
        (("plan", "./missing.json"), "missing.json"),
        (("tune",), "either a MODEL or --shapes"),
        (("tune", "--shapes", "missing.csv"), "missing.csv"),
        (("tune", "--shapes", "bad.csv"), "bad.csv, line 4: k: "),
        (("tune", "--shapes", "shapes.csv", "--tp", 2), "tp: applies to a model"),
        (("tune", "--shapes", "shapes.csv", "--no-wait"), "TILEBOOK_URL"),
        (("tune", "config.json", "--m", "1-16"), "m: must be whole numbers"),
        (("tune", "config.json"), "this machine has no GPU"),
        (("tune", "config.json", "--priority", "now"), "priority: "),
        (("import", "config.json"), "config.json: is not a Tilebook book"),
        (("import", "missing.json"), "missing.json"),
        (("export", "book.json"), "nothing has been tuned for NVIDIA H100"),
        (("export", "book.json", "--book", "0f"), "no published book or name '0f'"),
        (("books", "publish"), "nothing to publish"),
        (("jobs", "cancel", "0f"), "no job '0f'"),
    ],
)
def test_a_failure_is_one_line(tilebook, arguments, complaint):
    status, out, err = tilebook(*arguments)
    assert (bool(status), out, err.count("\n")) == (True, "", 1)
    assert complaint in err


def test_a_worker_needs_a_gpu_and_a_server_a_free_port(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        worker, serve = site.start("worker"), site.start("serve", "--no-worker", "--port", port)
        assert (worker.wait(60), serve.wait(60)) == (1, 1)
    assert worker.err == "tilebook: a worker needs a GPU, and this machine has none\n"
    assert serve.err == f"tilebook: cannot listen on 127.0.0.1 port {port}: Address already in use\n"


def test_a_local_tune_stores_a_model_once(site, tilebook):
    arguments = ("tune", "config.json", "--m", "1,16", "--op", "gemm")
    tune = site.run(*arguments, gpus=1)
    assert tune.returncode == 0, tune.err
    assert f"Problems: {site.timings} timed" in tune.out
    status, out, _ = tilebook(*arguments, "--json")
    assert (status, [result["status"] for result in json.loads(out)["results"]]) == (0, ["reused"] * site.timings)


def test_a_killed_local_tune_goes_on_where_it_stopped(site):
    assert site.run("tune", "--shapes", "shapes.csv", gpus=1, FAKE_FATAL_M="4").returncode == 9
    before = site.timings
    assert "3 timed, 2 tuned before" in site.run("tune", "--shapes", "shapes.csv", gpus=1).out
    assert (site.timings - before, site.count(tables.results), site.count(tables.jobs)) == (3, 5, 0)


def test_ctrl_c_keeps_finished_work(site):
    tune = site.start("tune", "--shapes", "shapes.csv", "--json", gpus=1, seconds=0.5)
    wait_for(lambda: site.timings and site.count(tables.results))
    assert tune.stop(signal.SIGINT) == 130
    report = json.loads(tune.out)
    timed = sum(result["status"] == "timed" for result in report["results"])
    assert report["status"] == "cancelled"
    assert 0 < timed == site.count(tables.results) < 5
    assert "Traceback" not in tune.err


def test_a_gzipped_book_is_imported_and_answers_a_query_when_it_is_pinned(site, tilebook, monkeypatch):
    book = Book()
    book.add(problem := make_problem(16, 256, 512, gpu="h200"), Entry.of(result_for(problem)))
    (site.folder / "book.gz").write_bytes(gzip.compress(dump_book(book, H200)))
    monkeypatch.delenv("TILEBOOK_GPU")
    monkeypatch.setenv("TILEBOOK_BOOK", "book.gz")
    answer = json.loads(tilebook(*QUERY, "--json")[1])
    assert (answer["source"], answer["gpu"], answer["time_us"]) == ("measured", H200.name, 10)
    assert "1 new" in tilebook("import", "book.gz")[1]
    monkeypatch.setenv("TILEBOOK_BOOK", "gone.json")
    assert "gone.json is neither" in tilebook(*QUERY)[2]


def test_a_further_column_of_a_shapes_file_is_a_warning_and_so_is_a_total(site):
    (site.folder / "shapes.csv").write_text("layer,m,n,k\nqkv,16,256,512\nTotal,16,256,1024\n")
    tune = site.run("tune", "--shapes", "shapes.csv", "--out", "book.json", gpus=1)
    assert (tune.returncode, site.timings) == (0, 1)
    assert "are ignored: 'layer'" in tune.err
    assert "labelled as totals, and are left out: 3" in tune.err


def test_a_local_tune_keeps_off_a_gpu_in_use(site, tilebook, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(site.folder))
    monkeypatch.setattr(free_gpu, "visible_devices", lambda: (FAKE_H100,))
    with gpu_lock(FAKE_H100):
        status, _, err = tilebook("tune", "--shapes", "shapes.csv")
    assert status == 1
    assert "set TILEBOOK_URL" in err


def test_a_local_tune_keeps_off_a_gpu_that_something_else_is_using(site):
    (site.folder / "load-GPU-fake-0").write_text("60")
    tune = site.run("tune", "--shapes", "shapes.csv", gpus=1)
    assert (tune.returncode, site.timings) == (1, 0)
    assert "something else is using" in tune.err


def test_a_book_travels_from_a_database_to_a_service_and_keeps_its_id(site, server, tilebook, monkeypatch):
    site.add(*(result_for(make_problem(m, 1000, 512, gpu="h200")) for m in (1, 16)))
    book_id = tilebook("books", "publish", "--gpu", "h200", "--name", "[b]one")[1].strip()
    assert all(text in tilebook("books")[1] for text in (book_id, "[b]one", "NVIDIA H200"))
    assert book_id in tilebook("export", "book.json", "--gpu", "h200")[1]
    assert "0 new" in tilebook("import", "book.json")[1]
    assert "cannot write" in tilebook("export", "nowhere/book.json", "--book", book_id)[2]

    monkeypatch.setenv("TILEBOOK_URL", server.url)
    assert json.loads(tilebook("import", "book.json", "--json")[1])["added"] == 2
    assert server.client.best_config(16, 1000, 512, gpu="h200").source == "measured"
    assert [book["id"] for book in json.loads(tilebook("books", "list", "--json")[1])] == [book_id]
    tilebook("export", "again.json", "--book", book_id)
    assert (site.folder / "again.json").read_bytes() == (site.folder / "book.json").read_bytes()


@pytest.mark.parametrize("setting", ["TILEBOOK_URL", "TILEBOOK_DB"])
def test_jobs_are_listed_followed_and_cancelled(shared_site, server, tilebook, monkeypatch, setting):
    monkeypatch.setenv(setting, server.url if setting == "TILEBOOK_URL" else shared_site.database_url)
    shape = {"m": 16, "n": 272, "k": 512}
    running = server.client.submit([shape], force=True, name="[b]mine")
    waiting = server.client.submit([shape], gpu="l4", priority="low")
    status, out, _ = tilebook("jobs", "follow", running.id, "--json")
    assert (status, json.loads(out)["timed"]) == (0, 1)
    assert all(
        text in tilebook("jobs")[1] for text in (running.id, "[b]mine", waiting.summary, "waits for one with NVIDIA L4")
    )
    assert "cancelled" in tilebook("jobs", "cancel", waiting.id)[1]
    assert tilebook("jobs", "follow", waiting.id)[::2] == (1, "tilebook: the job was cancelled\n")
    assert [job["priority"] for job in json.loads(tilebook("jobs", "--limit", 1, "--json")[1])] == ["low"]
    assert "--offset 1 lists the next page" in tilebook("jobs", "--limit", 1)[2]
    assert [job["id"] for job in json.loads(tilebook("jobs", "--limit", 1, "--offset", 1, "--json")[1])] == [running.id]


def test_commands_go_through_the_service(site, server, tilebook, monkeypatch):
    monkeypatch.setenv("TILEBOOK_URL", server.url)
    status, out, _ = tilebook("tune", "--shapes", "shapes.csv")
    assert (status, "Problems: 5 timed" in out) == (0, True)
    assert json.loads(tilebook(*QUERY, "--json")[1])["source"] == "measured"
    assert "Problems: 5 timed" in tilebook("tune", "--shapes", "shapes.csv", "--force")[1]
    assert "bad.csv, line 4: k: " in tilebook("tune", "--shapes", "bad.csv")[2]
    job_id = tilebook("tune", "config.json", "--m", 16, "--no-wait")[1].strip()
    assert server.finish(server.client.job(job_id)).status == "done"
    assert not (site.folder / "tilebook.db").exists()


def test_any_name_of_a_file_names_a_job_and_any_terminal_lists_it(site, server):
    settings = {"TILEBOOK_URL": server.url, "PYTHONIOENCODING": "latin-1"}
    name = os.fsdecode("形状\tlist".encode() + b"\xff.csv")
    (site.folder / name).write_text("m,n,k\n16,280,512\n")
    tune = site.run("tune", "--shapes", name, "--no-wait", **settings)
    assert tune.returncode == 0, tune.err
    assert server.client.job(tune.out.strip()).name == "形状 list .csv"
    jobs = site.run("jobs", **settings)
    assert (jobs.err, "\\u5f62\\u72b6 list .csv" in jobs.out) == ("", True)


def test_a_failed_problem_is_shown_and_fails_the_command(site, server, tilebook, monkeypatch):
    monkeypatch.setenv("TILEBOOK_URL", server.url)
    (site.folder / "shapes.csv").write_text("m,n,k\n16,264,512\n1001,264,512\n")
    status, out, err = tilebook("tune", "--shapes", "shapes.csv")
    assert status == 1
    assert "Failed: gemm 1001x264x512: too [big]\nProblems: 1 timed, 1 failed." in out
    assert err.endswith("tilebook: 1 of 2 problems failed, first gemm 1001x264x512: too [big]\n")


def test_ctrl_c_cancels_a_job_that_waits_for_a_worker(site, server):
    tune = site.start("tune", "--shapes", "shapes.csv", "--gpu", "h200", TILEBOOK_URL=server.url)
    job_id = tune.wait_to_say(r"Job (\w+).*\nWaiting: no worker fits")[1]
    assert tune.stop(signal.SIGINT) == 130
    assert server.client.job(job_id).status == "cancelled"


def test_the_base_install_is_a_client_and_says_what_else_needs(site, server):
    base = site.folder / "base"
    base.mkdir()
    (base / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({SERVER_LIBRARIES}))")
    without = {"path": [base]}
    working = [
        site.start("plan", "config.json", **without),
        site.start(*QUERY, TILEBOOK_URL=server.url, **without),
        site.start("tune", "config.json", "--m", 32, TILEBOOK_URL=server.url, **without),
    ]
    for process in working:
        assert process.wait(60) == 0, process.err
    # The query fails because TILEBOOK_DB is set: the shipped books alone would pass over the site's results.
    for process in (site.start("serve", **without), site.start(*QUERY, **without)):
        assert (process.wait(60), process.err.count("\n")) == (1, 1)
        assert "install the extra, tilebook[server]" in process.err
