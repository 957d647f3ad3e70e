"""Where the book in use comes from, when it changes, and what is said of misses. The CPU plays an H100 throughout."""

import json
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import torch

import tilebook
from support.servers import wait_for
from tilebook.client.remote import misses
from tilebook.client.remote.http import ServiceError
from tilebook.client.runtime import picker, session
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of

CPU = torch.device("cpu")
PROBLEM = make_problem(16, 512, 256, gpu="h100", space="triton")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        service = self.server
        service.asked.append(parse_qs(urlsplit(self.path).query))
        etag = f'"{service.book.id}"'
        if service.mood == "trickling":
            self.answer(200, length=1 << 20)
            with suppress(OSError):
                while not service.ended.wait(0.02):
                    self.wfile.write(b" ")
        elif service.mood != "well":
            self.answer(*{"down": (503,), "garbled": (200, b"<html>")}[service.mood])
        elif self.headers["If-None-Match"] == etag:
            self.answer(304)
        else:
            service.downloads += 1
            self.answer(200, service.book.data, etag=etag)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.mood == "well":
            self.server.reports.append({miss["m"]: miss["count"] for miss in body["misses"]})
        self.answer(202 if self.server.mood == "well" else 503)

    def answer(self, status, body=b"", etag="", length=0):
        self.send_response(status)
        self.send_header("Content-Length", length or len(body))
        self.send_header("ETag", etag)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(session, "_default_devices", lambda: [CPU])


@pytest.fixture
def service(write_book):
    """One that can misbehave. It answers any GET with its `book`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(mood="well", book=write_book(PROBLEM), asked=[], reports=[], downloads=0)
        server.url, server.ended = f"http://127.0.0.1:{server.server_port}", threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.mood = "well"
        session.active.misses.report()  # so that none is left to send to a port that is no longer ours
        server.ended.set()
        server.shutdown()


def pick(m=16):
    return picker.pick("gemm", m, 512, 256, dtype="fp8", device=CPU, chained=True).config


def test_the_book_is_fetched_once_and_changes_only_on_refresh(service, write_book):
    first = service.book
    assert tilebook.use(service.url) == session.Status(first.id, "service", H100.name, 132)
    service.book = second = write_book(PROBLEM, rank=-2)
    assert pick(16) == pick(15) == first.configs[0]
    (query,) = service.asked
    assert query["gpu"] == [H100.name]
    assert space_of(PROBLEM).revision in query["revisions"][0]

    assert tilebook.refresh().book_id == tilebook.refresh().book_id == second.id
    assert pick(16) == pick(15) == second.configs[0]
    assert service.downloads == 2
    service.mood = "down"
    assert tilebook.refresh() == session.Status(second.id, "service", H100.name, 132)


@pytest.mark.parametrize("mood", ["down", "garbled", "trickling"])
def test_without_the_service_the_disk_copy_serves_and_that_is_said_once(mood, service, caplog):
    tilebook.use(service.url)
    service.mood = mood
    assert tilebook.use(service.url, deadline=0.3).origin == "disk"
    assert pick(16) == pick(15) == service.book.configs[0]
    (warning,) = caplog.messages
    assert warning.endswith("falling back to its copy on disk")


@pytest.mark.parametrize("origin", ["shipped", "cost model"])
def test_without_a_whole_copy_either(origin, service, write_book, tmp_path, monkeypatch):
    book = write_book(PROBLEM, rank=-2, ship=True) if origin == "shipped" else None
    tilebook.use(service.url)
    assert pick() == service.book.configs[0]  # a site's own result comes first
    (copy,) = (tmp_path / "cache" / "books").iterdir()
    copy.write_bytes(copy.read_bytes()[:-20])
    service.mood = "down"
    status = tilebook.use(service.url)
    assert (status.origin, status.book_id) == (origin, book and book.id)
    assert pick() in (book.configs if book else space_of(PROBLEM).fallbacks(PROBLEM))


def test_a_shipped_book_serves_without_any_setting(write_book):
    book = write_book(PROBLEM._replace(gpu="NVIDIA H200"), ship=True)
    assert pick() == book.configs[0]


def test_a_cache_that_cannot_be_written_costs_only_a_warning(service, tmp_path, caplog):
    (tmp_path / "cache").touch()  # permissions would not stop root
    assert tilebook.use(service.url).origin == tilebook.refresh().origin == "service"
    (warning,) = caplog.messages
    assert warning.startswith("cannot write to")


def test_a_pinned_client_loads_that_book_or_fails(service, write_book):
    book, other = service.book, write_book(PROBLEM, rank=-2)
    with pytest.raises(tilebook.InputError, match=f"holds the book {book.id}, not {other.id}"):
        tilebook.use(service.url, other.id)
    with pytest.raises(tilebook.InputError, match=f"holds the book {book.id}, not {other.id}"):
        tilebook.use(book.path, other.id)
    assert tilebook.use(service.url, book.id).origin == "service"
    service.mood = "down"
    assert tilebook.use(service.url, book.id).origin == tilebook.use(book=book.id).origin == "disk"
    with pytest.raises(ServiceError, match=f"the pinned book {other.id} is not in .* 503"):
        tilebook.use(service.url, other.id)
    assert pick() == book.configs[0]


@pytest.mark.parametrize("setting", ["url", "file", "id"])
def test_the_environment_alone_is_enough_and_threads_fetch_once(setting, service, monkeypatch):
    book = service.book
    monkeypatch.setenv("TILEBOOK_URL", "" if setting == "file" else service.url)
    monkeypatch.setenv("TILEBOOK_BOOK", {"url": "", "file": str(book.path), "id": book.id}[setting])
    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(pick, range(13, 17))) == set(book.configs)
    assert len(service.asked) == (setting != "file")


def test_a_pin_that_cannot_be_met_fails_every_call(monkeypatch):
    monkeypatch.setenv("TILEBOOK_BOOK", "0" * 16)
    for _ in range(2):
        with pytest.raises(tilebook.InputError, match="TILEBOOK_URL names no service"):
            pick()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"url_or_book_file": "missing.json"}, "book: .*missing.json is neither an id .* nor a file"),
        ({"url_or_book_file": __file__}, "book: is not JSON"),
        ({"url_or_book_file": __file__, "book": "latest"}, "book: must be an id"),
        ({"url_or_book_file": "ftp://127.0.0.1"}, "url: must be the service's address"),
        ({"url_or_book_file": 8000}, "url_or_book_file: must be a string"),
        ({"deadline": 0}, "deadline: must be a positive"),
        ({"ops": "gemm"}, "ops: must be a list"),
        ({"ops": ["conv"]}, "op: 'conv' is not one of"),
        ({"devices": [99]}, "devices: cuda:99 is not one of"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(tilebook.InputError, match=message):
        tilebook.use(**arguments)


def test_a_book_of_another_architecture_is_refused(write_book):
    with pytest.raises(tilebook.InputError, match="is for NVIDIA L4"):
        tilebook.use(write_book(make_problem(16, 512, 256, gpu="l4")).path)


def test_misses_are_counted_by_bucket_and_sent_once_the_most_used_first(service, monkeypatch):
    monkeypatch.setattr(misses, "MAX_PER_REPORT", 1)
    monkeypatch.setattr(misses, "MAX_BUCKETS", 2)
    tilebook.use(service.url)
    for m in 16, 15, 100, 33, 34, 34, 1000:
        pick(m)
    service.mood = "down"
    session.active.misses.report()
    service.mood = "well"
    tilebook.refresh()
    for _ in range(3):
        session.active.misses.report()
    assert service.reports == [{40: 3}, {104: 1}]
    assert session.misses() == {PROBLEM._replace(m=40): 3, PROBLEM._replace(m=104): 1}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_keeps_the_book_and_reports_its_own_misses(service, monkeypatch):
    tilebook.use(service.url)
    pick(100)

    def child():
        monkeypatch.setattr(misses, "INTERVAL", 0.01)
        assert pick() == service.book.configs[0]
        pick(33)
        assert list(session.misses().values()) == [1]
        wait_for(lambda: session.active.misses.tally_of(PROBLEM._replace(m=40)).sent, 20)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(30)
    assert process.exitcode == 0
    assert {40: 1} in service.reports
    assert len(service.asked) == 1
