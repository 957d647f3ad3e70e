"""Whatever the service accepts it can serve, export and import, and it builds a live book once for all who ask."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.servers import Site, file_of, result_for
from tilebook import InputError
from tilebook.client.remote.book_source import Source
from tilebook.kernels.gpus import H100
from tilebook.service.books import book_store
from tilebook.service.books.book_store import BookStore
from tilebook.service.db import tables
from tilebook.service.db.database import open_database
from tilebook.service.db.mirror import LiveBook, Mirror
from tilebook.tuner.books.book import Entry
from tilebook.tuner.books.bookfile import dump_book
from tilebook.tuner.books.files import MAX_BYTES
from tilebook.tuner.books.keys import autotune_problem, make_problem
from tilebook.tuner.books.results import Result
from tilebook.tuner.books.shipped import shipped_for

GEMM = make_problem(16, 256, 512, gpu="h100")


def heavy(kernel, key):
    """A result that takes 75 KB of a book, which writes each of these characters as six."""
    config = {f"F{index}": "é" * 200 for index in range(63)} | {"KEY": f"{kernel} {key}"}
    return Result(autotune_problem(kernel, f"n={key}", H100), "0123456789abcdef", config, 4.0, 0, None, (), "", "")


def test_uploads_stop_while_the_book_can_still_be_served_exported_and_imported(site, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TILEBOOK_CACHE", str(site.folder / "cache"))
    server = site.serve()
    with pytest.raises(InputError, match=r"limit of 48 MiB.*withdraw --kernel their\.heavy"):
        for start in range(0, 1000, 50):
            server.client.upload_results(H100, [heavy("their.heavy", start + key) for key in range(50)])
    frozen, origin, _ = Source(server.url, deadline=60).find(H100)
    exported = site.run("export", "book.json", TILEBOOK_URL=server.url)
    data = (site.folder / "book.json").read_bytes()
    assert (origin, exported.returncode, len(data) > 40 << 20) == ("service", 0, True)

    with Site(tmp_path_factory.mktemp("other")) as other:
        client = other.serve().client
        assert client.import_book(data).id == frozen.id
        more = file_of(*(heavy("their.other", key) for key in range(300)))
        with pytest.raises(InputError, match="limit of 64 MiB"):
            client.import_book(more)
        client.withdraw_kernel("their.heavy")
        client.import_book(more)
        with pytest.raises(InputError, match="limit of 64 MiB"):
            client.withdraw_kernel("their.heavy", undo=True)
        assert client.book().data == more


def test_a_book_that_an_earlier_release_let_grow_too_large_says_how_to_shrink_it(site):
    site.add(result_for(GEMM), *(heavy("their.heavy", key) for key in range(900)))
    with site.writing() as connection:
        row = {"id": "0" * 16, "gpu": H100.name, "entries": 1, "data": bytes(MAX_BYTES + 1)}
        connection.execute(tables.books.insert().values(row | {"created_at": tables.sa.func.now()}))
    server = site.serve(gpus=1)
    for refused in server.client.book, server.client.publish:
        with pytest.raises(InputError, match=r"withdraw --kernel their\.heavy"):
            refused()
    with pytest.raises(InputError, match="no server could load it"):
        server.client.point_name("prod", "0" * 16)
    [result] = server.client.job_results(server.tune({"m": 16, "n": 264, "k": 512}).id)
    assert (result.status, "withdraw --kernel their.heavy" in result.reason) == ("failed", True)
    server.client.withdraw_kernel("their.heavy")
    assert server.client.publish().entries == 1


def test_the_size_of_a_live_book_is_known_without_writing_it():
    book, entries = LiveBook(), [*itertools.islice(shipped_for(H100)[0].book, 500)]
    entries.append((heavy("their.heavy", 1).problem, Entry.of(heavy("their.heavy", 1))))
    foreseen = book.file_bytes(H100.name, entries)
    book.extend(entries)
    assert foreseen == book.file_bytes(H100.name, entries) == book.file_bytes(H100.name)
    book.extend((problem, entry._replace(time_us=1 / 3)) for problem, entry in entries)
    assert 0 <= book.file_bytes(H100.name) - len(dump_book(book, H100)) < 200


def test_the_import_route_refuses_countless_lists_and_too_many_bytes(site):
    server = site.serve()
    lists = file_of(result_for(GEMM)).replace(b'"shapes": [', b'"shapes": [' + b"[]," * 21_000_000)
    for path in "/v1/book", "/v1/book/unknown":
        refused = server.http.post(path, content=lists, headers={"Content-Type": "application/json"})
        assert (refused.status_code, "shapes[0]" in refused.json()["detail"]) == (422, True)
    assert server.http.post("/v1/book", json=" " * MAX_BYTES).status_code == 413


@pytest.mark.parametrize(("arriving", "most_builds"), [("h200", 1), ("h100", 2)])
def test_ranks_share_a_build_while_results_arrive(site, monkeypatch, arriving, most_builds):
    site.add(result_for(GEMM))
    builds, asked, dump = [], threading.Semaphore(0), book_store.dump_readable
    with open_database(site.database_url) as engine:
        mirror = Mirror(engine)
        mirror.refresh()
        store, lock = BookStore(engine, mirror), threading.Lock()

        class Counting:
            def __enter__(self):
                asked.release()
                lock.acquire()

            def __exit__(self, *_):
                lock.release()

        def slow_dump(*arguments):
            """The first lasts until all ranks wait. During each, a key gets a rival revision."""
            for _ in range(0 if builds else 8):
                assert asked.acquire(timeout=60)
            builds.append(dump(*arguments))
            problem = make_problem(len(builds), 264, 512, gpu=arriving)
            site.add(result_for(problem, revision="old"), result_for(problem, revision="new"))
            mirror.refresh()
            return builds[-1]

        store._one_build = Counting()
        monkeypatch.setattr(book_store, "dump_readable", slow_dump)
        with ThreadPoolExecutor(8) as pool:
            files = list(pool.map(lambda _: store.live("h100", frozenset({"new"})), range(8)))
        assert (len(builds), len(set(files))) == (1, 1)
        late = store.live("h100", frozenset({"new"}))
        assert (len(builds), late.entries) == (most_builds, most_builds)
