"""Books between a release and the present code, in both directions."""

import json

import pytest

from support.servers import Site, result_for
from tilebook.client.remote.book_source import Source
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book, parse_book
from tilebook.tuner.books.keys import make_problem

_ASK_AND_REPORT = """
import json
with tilebook.Client() as client:
    job = list(client.follow(client.submit([{"m": 16, "n": 520, "k": 512}]).id))[-1]
    (result,) = client.job_results(job.id)
    answer = client.best_config(16, 520, 512, revision=result.revision)
    client.report_misses({answer.problem._replace(n=528): 5})
    print(json.dumps([job.status, answer.source, answer.time_us == result.time_us, client.publish() in client.books()]))
"""


def test_a_releases_book_file_is_written_back_with_its_id_and_bytes(release, tmp_path):
    data = release.book_file.read_bytes()
    with Site(tmp_path) as site:
        client = site.serve().client
        imported = client.import_book(json.dumps(json.loads(data)).encode())  # so that its bytes cannot be echoed
        assert (imported.id, imported.added) == (release.book_id, len(release.read("sqlite")["lookups"]))
        assert client.book(book_id=imported.id).data == client.book(imported.gpu).data == data
        assert client.publish(imported.gpu).id == release.book_id


@pytest.mark.parametrize("book_id", ["3b032ccb91dc6e0f", "442864c0b9d6613f", "6066f3cc34b1a458", "bf67e0621176aa10"])
def test_a_book_that_a_release_shipped_can_be_pinned_with_no_service_or_cache(book_id, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path))
    found = Source(book_id=book_id).pinned()
    assert (found.frozen.id, found.origin) == (book_id, "shipped")


def test_the_old_client_reads_the_live_book(release, server, old_client):
    server.client.import_book(release.book_file.read_bytes())
    (fresh,) = server.client.job_results(server.tune({"m": 16, "n": 272, "k": 512}).id)
    book = old_client.live_book(server.url)
    assert book["left_out"] == 0
    assert [entry["time_us"] for entry in book["entries"] if entry["n"] == fresh.n] == [fresh.time_us]
    measured = {(entry["op"], entry["time_us"]) for entry in book["entries"] if entry["source"] == "measured"}
    assert measured >= {(old["answer"]["op"], old["answer"]["time_us"]) for old in release.read("sqlite")["lookups"]}


def test_the_old_client_tunes_looks_up_publishes_and_reports_misses(server, old_client):
    assert old_client.run(_ASK_AND_REPORT, server.url) == ["done", "measured", True, True]
    misses = server.http.get("/v1/misses").json()["misses"]
    assert [miss["count"] for miss in misses if miss["n"] == 528] == [5]


def test_the_old_client_gets_the_live_book_without_what_it_cannot_read(server, old_client):
    plain = make_problem(16, 536, 512, gpu="h100")
    book, entry = Book(), Entry("theirs", {"block": 64}, 5.0, None)
    book.add(plain, Entry.of(result_for(plain)))
    book.add(plain, entry._replace(config={"scale": 0.5}))
    book.add(plain._replace(op="their_kernel", variant="H=32"), entry)
    book.add(plain._replace(op="long" * 20), entry)
    server.client.import_book(dump_book(book, H100))
    old = [entry for entry in old_client.live_book(server.url)["entries"] if entry["n"] == plain.n]
    assert [(entry["op"], entry["source"]) for entry in old] == [("gemm", "measured")]
    assert sum(problem.n == plain.n for problem, _ in parse_book(server.client.book().data).book) == 4
