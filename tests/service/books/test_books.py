import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from support.servers import file_of, result_for, wait_for
from tilebook import InputError
from tilebook.kernels.gpus import H100, Gpu
from tilebook.service.books.book_store import BookStore
from tilebook.service.db import tables
from tilebook.service.db.database import open_database
from tilebook.service.db.mirror import Mirror
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of


@pytest.fixture(scope="module")
def site(each_shared_site):
    return each_shared_site


@pytest.fixture(scope="module")
def server(site):
    return site.serve()


@pytest.fixture
def add(site, server):
    def add(*results):
        site.add(*results)
        count = site.count(tables.results)
        wait_for(lambda: server.http.get("/healthz").json()["results"] == count)

    return add


def gemm(m, n, gpu="h100"):
    return make_problem(m, n, 512, gpu=gpu)


def test_the_live_books_etag_changes_with_its_own_gpus_results(server, add):
    add(result_for(gemm(16, 256)))
    first = server.client.book("h100")
    assert first.etag == f'"{parse_book(first.data).id}"'
    add(result_for(gemm(16, 256, "h200")))
    assert server.client.book("h100", etag=first.etag) is None
    assert server.client.book("h100", etag=f'"other", W/{first.etag}') is None
    add(result_for(gemm(16, 256), 9.0))
    book = parse_book(server.client.book("h100", etag=first.etag).data).book
    assert [entry.time_us for entry in book.series(gemm(16, 256))[16]] == [9.0]


def test_old_and_new_clients_each_get_their_revision_or_else_the_others(server, add):
    current = space_of(gemm(1, 264)).revision
    add(*(result_for(gemm(m, 264), revision=name) for m, name in ((1, "old"), (1, current), (2, "old"))))

    def revisions_for(*revisions):
        series = parse_book(server.client.book(revisions=revisions).data).book.series(gemm(1, 264))
        return [[entry.revision for entry in series[m]] for m in (1, 2)]

    assert revisions_for("old") == [["old"], ["old"]]
    assert revisions_for(current) == [[current], ["old"]]
    assert revisions_for() == revisions_for("newer") == [[current, "old"], ["old"]]


def test_a_published_book_never_changes(site, server):
    site.add(result_for(gemm(16, 272)))
    published = server.client.publish(name="first")
    fetched = server.client.book(book_id=published.id)
    assert parse_book(fetched.data).book.series(gemm(16, 272))[16][0].time_us == 10.0
    assert server.client.publish(name="again") == published
    site.add(result_for(gemm(16, 272), 5.0))
    later = server.http.post("/v1/books").json()
    assert [book.id for book in server.client.books(2)] == [later["id"], published.id]
    assert site.serve().client.book(book_id=published.id) == fetched
    assert server.client.book(book_id=published.id, etag=fetched.etag) is None
    assert server.http.get("/v1/books/0").status_code == 404


def test_an_import_is_all_or_nothing(site, server):
    good = result_for(gemm(16, 280))
    illegal = result_for(gemm(16, 288), config=dict(good.config, stages=99))
    foreign = json.loads(file_of(good, result_for(gemm(16, 288), revision="newer")))
    foreign["shapes"][1]["space"] = "wide"
    rows = site.count(tables.results), site.count(tables.books)
    for data, words in ((file_of(good, illegal), "illegal config"), (json.dumps(foreign).encode(), "release lacks")):
        with pytest.raises(InputError, match=words):
            server.client.import_book(data)
    assert server.http.post("/v1/book", content=file_of(good)).json()["field"] == "body"
    # The last statement of an import fails.
    site.execute("ALTER TABLE books RENAME TO hidden")
    status = server.http.post("/v1/book", json=json.loads(file_of(good))).status_code
    site.execute("ALTER TABLE hidden RENAME TO books")
    assert (status, site.count(tables.results), site.count(tables.books)) == (503, *rows)


def test_an_import_brings_its_gpu_and_is_served_and_pinnable_at_once(server):
    data = file_of(result_for(gemm(16, 296), 3.5), gpu=Gpu("Acme Importer", 90, 132, H100.smem_bytes))
    imported = server.client.import_book(data)
    assert (imported.entries, imported.added, server.client.import_book(data).added) == (1, 1, 0)
    assert server.client.best_config(16, 296, 512, gpu="acme_importer").time_us == 3.5
    assert server.client.book(book_id=imported.id).data == data == server.client.book("Acme Importer").data
    job = server.client.submit([{"m": 16, "n": 296, "k": 512}], gpu="Acme Importer")
    assert [(result.status, result.spread_us) for result in server.client.job_results(job.id)] == [("reused", None)]


def test_a_number_in_the_place_of_a_boolean_spoils_no_other_entry(server):
    good = result_for(gemm(16, 312))
    numeric = dict(good.config, swap=int(good.config["swap"]))
    for result in replace(good, revision="old", config=numeric), good:
        server.client.import_book(file_of(result))
    assert server.client.best_config(16, 312, 512).source == "measured"
    assert parse_book(server.client.book().data).id == server.client.publish().id
    assert server.client.import_book(file_of(replace(good, revision="old"))).added == 1


@pytest.mark.parametrize("times", [{"baseline_us": 5e-324}, {"time_us": 1e-9}, {"time_us": 1e11}])
def test_a_time_that_no_kernel_has_is_refused_and_a_stored_one_breaks_nothing(site, server, add, times):
    result = replace(result_for(gemm(16, 320)), **times)
    with pytest.raises(InputError, match="gemm 16x320x512 has a time of"):
        server.client.import_book(file_of(result))
    add(result)
    assert [shape["gain"] for shape in server.http.get("/v1/shapes?search=320").json()["shapes"]] == [None]
    assert server.http.get("/v1/books/live/contents").status_code == 200
    if "baseline_us" in times:
        query = site.run("query", "--m", 16, "--n", 320, "--k", 512, TILEBOOK_URL=server.url)
        assert (query.returncode, "measured" in query.out) == (0, True), query.err


def test_a_stored_entry_that_is_illegal_costs_readers_no_other(server, add):
    good = result_for(gemm(1, 328))
    add(good, result_for(gemm(2, 328), config=dict(good.config, stages=99)))
    assert list(parse_book(server.client.book().data).book.series(good.problem)) == [1]


def test_a_book_cannot_change_a_gpu_from_under_its_results(server):
    big, small = (Gpu("Acme Shrinking", 90, sms, H100.smem_bytes) for sms in (132, 100))
    first = server.client.import_book(file_of(result_for(gemm(16, 336)), gpu=big))
    other = file_of(result_for(gemm(16, 344)._replace(num_sms=100)), gpu=small)
    with pytest.raises(InputError, match="withdraw those first"):
        server.client.import_book(other)
    assert server.client.best_config(16, 336, 512, gpu=big.name).source == "measured"
    server.client.withdraw(first.id)
    assert server.client.import_book(other).added == 1
    server.client.withdraw(first.id, undo=True)
    assert [problem.n for problem, _ in parse_book(server.client.book(big.name).data).book] == [344]


def test_revisions_that_change_nothing_share_one_copy_of_the_book(site):
    site.add(*(result_for(gemm(1, 352), revision=name) for name in ("first", "second")))
    with open_database(site.database_url) as engine:
        mirror = Mirror(engine)
        mirror.refresh()
        store = BookStore(engine, mirror)
        assert store.live("h100", frozenset({"junk"})) is store.live("h100")
        assert store.live("h100", frozenset({"first", "junk"})) is store.live("h100", frozenset({"first"}))


def test_two_processes_store_one_weight_shape_while_a_third_exports(site, add):
    add(result_for(gemm(100, 304)))
    for start in (1, 2):
        (site.folder / f"{start}.csv").write_text("m,n,k\n" + "".join(f"{m},304,512\n" for m in range(start, 41, 2)))
    path = site.folder / "book.json"
    assert site.run("export", path).returncode == 0
    tunes = [site.start("tune", "--shapes", f"{start}.csv", gpus=2, seconds=0.1) for start in (1, 2)]

    def export_until_tuned():
        while True:
            tuned = all(tune.poll() is not None for tune in tunes)
            export = site.run("export", path)
            assert export.returncode == 0, export.err
            if tuned:
                return

    def count():
        return len(parse_book(path.read_bytes()).book.series(gemm(1, 304)))

    with ThreadPoolExecutor(1) as pool:
        exporting = pool.submit(export_until_tuned)
        wait_for(lambda: count() and exporting.done(), seconds=200)  # every read finds a whole file
        exporting.result()
    assert ([tune.returncode for tune in tunes], count()) == ([0, 0], 41), [tune.err for tune in tunes]
