"""Names of books, deleting, and the routes that review a book."""

import itertools
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.servers import SMALL_MODEL, file_of, result_for
from tilebook import InputError, TilebookError
from tilebook.client.remote.book_source import Source
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.keys import make_problem

_TIMES = itertools.count(1)


@pytest.fixture(scope="module")
def server(each_shared_site):
    return each_shared_site.serve()


@pytest.fixture
def books(server):
    """The ids of three new ones, each slower than the last."""
    problem = make_problem(16, 256, 512, gpu="h100")
    return [server.client.import_book(file_of(result_for(problem, next(_TIMES)))).id for _ in range(3)]


def test_a_name_moves_and_goes_back_step_by_step_with_its_history(server, books):
    client, (a, b, c) = server.client, books
    for book in a, b, b, c:
        assert client.point_name("prod", book).book == book
    assert client.point_name("canary", "prod").book == c
    assert [client.move_name_back("prod").book for _ in range(2)] == [b, a]
    with pytest.raises(InputError, match="no earlier book"):
        client.move_name_back("prod")
    moves = [(move["action"], move["book"]) for move in client.name("prod").history]
    assert moves == [("back", a), ("back", b), ("set", c), ("set", b), ("set", a)]
    assert client.book(book_id="prod") == client.book(book_id=a)
    assert [book.names for book in client.books(3)] == [["canary"], [], ["prod"]]
    assert client.remove_name("prod").book is None
    assert "prod" not in [name.name for name in client.names()]
    assert client.move_name_back("prod").book == a


def test_a_book_is_deleted_only_when_no_name_points_to_it(server, books):
    client, (a, b, _) = server.client, books
    client.point_name("held", a)
    refused = server.http.delete(f"/v1/books/{a}")
    assert (refused.status_code, "has the name held" in refused.text) == (409, True)
    client.point_name("held", b)
    live = client.book()
    assert (client.delete_book(a).id, client.book()) == (a, live)
    assert server.http.get(f"/v1/books/{a}").status_code == 404
    with pytest.raises(InputError, match="has been deleted"):
        client.move_name_back("held")
    with pytest.raises(InputError, match="no published book"):
        client.point_name("held", a)


def test_moves_at_the_same_time_are_all_kept(server, books):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda book: server.client.point_name("raced", book), books))
    assert sorted(move["book"] for move in server.client.name("raced").history) == sorted(books)


@pytest.mark.parametrize("name", ["0123456789abcdef", "live", "a.json", "a b", "%00", "x" * 65, "é"])
def test_a_name_cannot_pass_for_something_else(server, books, name):
    refused = server.http.put(f"/v1/names/{name}", json={"book": books[0]})
    assert (refused.status_code, refused.json()["field"]) == (422, "name")


def test_the_routes_show_and_compare_books(server, books):
    a, b, c = books
    server.client.point_name("shown", a)
    contents = server.http.get("/v1/books/shown/contents").json()
    assert (contents["id"], contents["ops"]) == (a, [{"op": "gemm", "shapes": 1, "entries": 1, "stale": 0}])
    assert len(server.http.get(f"/v1/books/{b}/diff/shown").json()["faster"]) == 1
    assert server.http.get(f"/v1/books/{c}/diff/live").json()["unchanged"] == 1
    coverage = server.http.post(f"/v1/books/{a}/coverage", json={"model": SMALL_MODEL, "m": [16]}).json()
    assert coverage["problems"] == coverage["predicted"] > 0


def test_a_process_resolves_a_name_once_and_remembers_it_for_an_outage(site, tmp_path, monkeypatch, caplog):
    server = site.serve()
    a, b = (server.client.import_book(file_of(result_for(make_problem(m, 256, 512, gpu="h100")))).id for m in (1, 2))
    server.client.point_name("prod", a)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prod").mkdir()
    for name, value in {"URL": server.url, "BOOK": "prod", "CACHE": str(tmp_path / "cache")}.items():
        monkeypatch.setenv(f"TILEBOOK_{name}", value)
    with caplog.at_level(logging.INFO, "tilebook"):
        source = Source.of(None, None, 10)
    server.client.point_name("prod", b)
    assert (source.find(H100).frozen.id, f"prod is book {a}" in caplog.text) == (a, True)
    assert Source.of(None, None, 10).find(H100).frozen.id == b
    with pytest.raises(InputError, match="prdo is neither a file nor a name"):
        Source.of(None, "prdo", 10)
    server.process.stop()
    found = Source.of(None, None, 10).find(H100)
    assert (found.frozen.id, found.origin, f"prod was last book {b}" in caplog.text) == (b, "disk", True)
    with pytest.raises(TilebookError, match="never been resolved"):
        Source.of(None, "other", 10)
