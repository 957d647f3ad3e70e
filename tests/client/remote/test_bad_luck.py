"""Damaged copies, broken services and odd settings. None may stop a server, or leave it on a wrong book."""

import gzip
import threading
import tracemalloc
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import pytest

from support.servers import Site
from tilebook import Client, InputError
from tilebook.client.remote.book_source import Source
from tilebook.client.remote.http import ServiceError, UnavailableError
from tilebook.client.remote.misses import Misses
from tilebook.client.remote.proxies import proxy_for
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.files import MAX_BYTES
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of

P = make_problem(16, 1024, 1024, gpu="h100")
BOMB = gzip.compress(b" " * (1 << 24)) * 64  # 1 GiB


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path / "cache"))
    for name in "http_proxy", "https_proxy", "all_proxy", "no_proxy":
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def service(write_book):
    """Serves a book as the real one does, or else `reply`, which is a status, a body and headers."""
    state = SimpleNamespace(book=write_book(P), reply=None, statuses=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            etag = f'"{state.book.id}"'
            usual = (304, b"", {}) if self.headers["If-None-Match"] == etag else (200, state.book.data, {"ETag": etag})
            status, body, headers = state.reply or usual
            state.statuses.append(status)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        state.find = lambda: Source.of(state.url, None, 30).find(H100)
        yield state
        server.shutdown()


@pytest.mark.parametrize(
    "damage",
    [lambda data: data.replace(b",1.0,", b",2.0,"), lambda data: b"\0" + data[1:], lambda data: data[:-9]],
    ids=["a time", "the ETag", "cut short"],
)
def test_a_damaged_copy_of_the_live_book_is_fetched_again(service, tmp_path, damage):
    service.find()
    (copy,) = (tmp_path / "cache/books").glob("live-*")
    copy.write_bytes(damage(copy.read_bytes()))
    for _ in range(2):
        frozen, origin, trouble = service.find()
        assert (frozen.id, origin, trouble) == (service.book.id, "service", None)
    assert service.statuses == [200, 200, 304]


def test_a_proxy_may_pack_the_book_and_rewrite_its_etag(service):
    service.reply = 200, gzip.compress(service.book.data), {"Content-Encoding": "gzip", "ETag": 'W/"\xe9-gzip"'}
    assert service.find().frozen.id == service.book.id
    service.reply = None
    assert (service.find().origin, service.statuses) == ("service", [200, 304])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, BOMB, {"Content-Encoding": "gzip"}), "over the limit of 64 MiB"),
        ((500, BOMB, {"Content-Encoding": "gzip"}), "over the limit of 64 MiB"),
        ((200, BOMB[:99], {"Content-Encoding": "gzip"}), "damaged gzip"),
        ((503, b"[" * 100_000, {}), "with 503"),
        ((422, b'{"field": [1], "detail": 2}', {}), "with 422"),
        ((200, b"[" * 100_000, {}), "is not JSON"),
        ((304, b"", {}), "is not JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_broken_service_counts_as_down(service, reply, cause):
    service.reply = reply
    tracemalloc.start()
    found, peak = service.find(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.origin, cause in found.trouble, peak < 4 * MAX_BYTES) == ("cost model", True, True)
    with Client(service.url) as client, pytest.raises(ServiceError):
        client.best_config(16, 1024, 1024)


def test_an_answer_without_end_is_cut_off():
    endless = httpx.MockTransport(lambda request: httpx.Response(200, content=iter(lambda: b" " * (1 << 20), None)))
    with pytest.raises(UnavailableError, match="over the limit"):
        Client("http://127.0.0.1", transport=endless).book()


def test_misses_wait_for_a_service_that_answers_nonsense(service):
    misses = Misses(service.url)
    tally = misses.tally_of(P)
    tally.calls = 3
    for service.reply, sent in ((503, b"[" * 100_000, {}), 0), ((200, b"{}", {}), 3):
        misses.report()
        assert tally.sent == sent
    misses.close()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"NO_PROXY": "127.0.0.1,fd00::/8"}, None),
        ({"NO_PROXY": "fd00::/8, [::1]:80,127.0.0.0/8", "HTTP_PROXY": "gopher://127.0.0.1"}, None),
        ({"HTTPS_PROXY": "gopher://127.0.0.1"}, None),
        ({"HTTP_PROXY": "gopher://me:secret@127.0.0.1"}, "proxy or certificate settings"),
        ({"ALL_PROXY": "http://me:secret/@127.0.0.1"}, "proxy or certificate settings"),
        ({"SSL_CERT_FILE": "no-such.pem"}, "proxy or certificate settings"),
    ],
)
def test_no_proxy_setting_stops_a_server(service, monkeypatch, settings, cause):
    for setting in settings.items():
        monkeypatch.setenv(*setting)
    _, origin, trouble = service.find()
    assert origin == ("cost model" if cause else "service")
    assert not cause or (cause in trouble and "secret" not in trouble)


@pytest.mark.parametrize(
    ("url", "entry", "direct"),
    [
        ("http://a.corp.test:8000", ".corp.test", True),
        ("http://a.corp.test:8000", "A.corp.test:8000", True),
        ("http://a.corp.test:8000", "a.corp.test:80", False),
        ("http://megacorp.test", "corp.test", False),
        ("http://corp.test", "http://corp.test", True),
        ("http://corp.test", "*", True),
        ("http://[fd00::5]:8000", "fd00::/8", True),
        ("http://192.0.2.1", "fd00::/8,10.0.0.0/8", False),
    ],
)
def test_which_addresses_go_around_the_proxy(monkeypatch, url, entry, direct):
    monkeypatch.setenv("HTTP_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", entry)
    assert proxy_for(httpx.URL(url)) == (None if direct else "http://proxy.test:3128")


def test_a_book_file_may_be_gzipped_up_to_the_limit(write_book, tmp_path):
    book, file = write_book(P), tmp_path / "book.json.gz"
    file.write_bytes(gzip.compress(book.data))
    assert Source(file=file).find(H100).frozen.id == book.id
    file.write_bytes(BOMB)
    with pytest.raises(InputError, match="over the limit"):
        Source(file=file).find(H100)


def test_a_pinned_book_says_how_many_of_its_entries_are_stale(write_book, caplog):
    book = write_book(P, P._replace(m=32), P._replace(m=64))
    Source(file=book.path).find(H100)
    assert not caplog.messages
    book.path.write_bytes(book.data.replace(space_of(P).revision.encode(), b"old", 2))
    Source(file=book.path).find(H100)
    (message,) = caplog.messages
    assert message.startswith("2 of the 3 entries")


def test_warm_keeps_a_live_book_under_its_id_even_if_it_had_a_copy(service, tmp_path):
    service.find()
    with Site(tmp_path) as site:
        done = site.run("warm", service.url, "--gpu", "h100", "--ops", "transpose")
    assert (done.returncode, service.statuses) == (0, [200, 304]), done.err
    assert Source(book_id=service.book.id).find(H100).origin == "disk"
