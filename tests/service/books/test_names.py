"""Names of books, deleting, and the routes that review a book."""

import itertools
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.servers import SMALL_MODEL, file_of, result_for
from tilebook import InputError, TilebookError
from tilebook.client.remote.book_source import Source
from tilebook.kernels.gpus import H100, H200, gpu_named
from tilebook.tuner.books.bookfile import id_of
from tilebook.tuner.books.keys import make_problem

_TIMES = itertools.count(1)
_PROBLEM = make_problem(16, 256, 512, gpu="h100")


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


def test_a_process_resolves_a_name_once_and_remembers_it_for_an_outage(prod, tmp_path, caplog):
    server = prod
    a, b = (server.client.import_book(file_of(result_for(make_problem(m, 256, 512, gpu="h100")))).id for m in (1, 2))
    server.client.point_name("prod", a)
    (tmp_path / "prod").mkdir()
    with caplog.at_level(logging.INFO, "tilebook"):
        source = Source.of(None, None, 10)
    server.client.point_name("prod", b)
    assert (source.find(H100).frozen.id, f"prod is book {a}" in caplog.text) == (a, True)
    assert Source.of(None, None, 10).find(H100).frozen.id == b
    with pytest.raises(InputError, match="prdo is neither a file nor a name"):
        Source.of(None, "prdo", 10)
    server.process.stop()
    found = Source.of(None, None, 10).find(H100)
    assert (found.frozen.id, found.origin, f"cached value of the name prod, book {b}" in caplog.text) == (
        b,
        "disk",
        True,
    )
    with pytest.raises(TilebookError, match="no cached book for the name"):
        Source.of(None, "other", 10)


def import_for(server, gpu):
    return server.client.import_book(file_of(result_for(_PROBLEM, next(_TIMES)), gpu=gpu)).id


def test_a_name_holds_a_book_for_each_gpu_type_and_each_goes_back_alone(server):
    client = server.client
    a, x, b, y = (import_for(server, gpu) for gpu in (H100, H200, H100, H200))
    for book in a, x, b, y:
        assert client.point_name("mixed", book).book == book
    assert client.name("mixed").books == {H100.name: b, H200.name: y}
    assert [client.book(gpu, book_id="mixed").etag for gpu in ("h100", "h200")] == [f'"{b}"', f'"{y}"']
    for gpu, words in (None, "must be given"), ("b200", "no book for NVIDIA B200"):
        with pytest.raises(InputError, match=words):
            client.book(gpu, book_id="mixed")
    assert [book.names for book in client.books(4)] == [["mixed"], ["mixed"], [], []]
    assert server.http.delete(f"/v1/books/{b}").status_code == 409
    for path in f"mixed/diff/{x}", f"{x}/diff/mixed":
        assert {server.http.get(f"/v1/books/{path}").json()[side] for side in ("before", "after")} == {x, y}

    assert list(client.move_name_back("mixed", gpu="h100").books.values()) == [a, y]
    assert list(client.move_name_back("mixed").books.values()) == [a, x]
    with pytest.raises(InputError, match="no earlier book for NVIDIA B200"):
        client.move_name_back("mixed", gpu="b200")
    assert client.move_name_back("mixed").books == {H100.name: a}
    with pytest.raises(InputError, match="no earlier book"):
        client.move_name_back("mixed")
    assert client.name("mixed").books == {H100.name: a}


def test_one_move_gives_a_name_all_the_books_of_another_and_one_undoes_it(server):
    client = server.client
    a, b, y = (import_for(server, gpu) for gpu in (H100, H100, H200))
    for name, book in ("fleet", a), ("trial", b), ("trial", y):
        client.point_name(name, book)
    both = {H100.name: b, H200.name: y}
    assert client.point_name("fleet", "trial").books == both
    assert client.remove_name("fleet", gpu="h100").books == {H200.name: y}
    assert client.remove_name("fleet").books == {}
    assert [client.move_name_back("fleet").books for _ in range(3)] == [{H200.name: y}, both, {H100.name: a}]
    assert client.point_name("fleet", "trial", gpu="h200").books == {H100.name: a, H200.name: y}


@pytest.fixture
def prod(site, tmp_path, monkeypatch):
    """A service of this test's own, and a process that is set to run on its name `prod`."""
    server = site.serve()
    monkeypatch.chdir(tmp_path)
    for name, value in {"URL": server.url, "BOOK": "prod", "CACHE": str(tmp_path / "cache")}.items():
        monkeypatch.setenv(f"TILEBOOK_{name}", value)
    return server


def test_each_server_of_a_mixed_fleet_gets_its_own_book_and_a_warmed_one_needs_no_service(
    prod, site, caplog, monkeypatch
):
    a, x = (prod.client.point_name("prod", import_for(prod, gpu)).book for gpu in (H100, H200))
    warmed = site.run("warm", "prod", "--ops", "transpose", TILEBOOK_URL=prod.url)
    assert [book in warmed.out for book in (a, x)] == [True, True], warmed.err
    prod.process.stop()
    source = Source.of(None, None, 10)
    assert [source.find(gpu).frozen.id for gpu in (H100, H200)] == [a, x]
    assert "not tuned" not in caplog.text
    assert source.find(gpu_named("h100 nvl")).frozen.id == a  # as before the name had a second book
    assert "no book for NVIDIA H100 NVL" in caplog.text
    with pytest.raises(InputError, match="no book for NVIDIA B200"):
        source.find(gpu_named("b200"))
    monkeypatch.setenv("TILEBOOK_GPU", "b200")
    assert source.pinned().frozen.id == x  # a plug-in that steps aside only checks that its book is to be had


def test_a_file_never_takes_the_place_of_a_name(prod, caplog):
    def found(book=None):
        return Source.of(None, book, 10).find(H100).frozen.id

    Path("prod").write_bytes(data := file_of(result_for(_PROBLEM, 0.5)))
    with pytest.raises(InputError, match=r"write \./prod"):
        found()
    named = prod.client.point_name("prod", import_for(prod, H100)).book
    assert (found(), "write ./prod" in caplog.text) == (named, True)
    assert found("./prod") == found(Path("prod")) == id_of(data)
    prod.process.stop()
    assert found() == named


def test_lists_have_pages(server):
    client = server.client
    ids = [client.point_name("paged", import_for(server, H100)).book for _ in range(5)][::-1]
    pages = [(client.books(2, at), client.additions(2, at), client.name("paged", 2, at).history) for at in (0, 2)]
    assert [each.id for books, _, _ in pages for each in books] == ids[:4]
    assert [each.id for _, additions, _ in pages for each in additions] == ids[:4]
    assert [move["book"] for _, _, moves in pages for move in moves] == ids[:4]
    for path, field in ("books", "books"), ("additions", "additions"), ("names/paged", "history"):
        total = server.http.get(f"/v1/{path}").json()["total"]
        assert len(server.http.get(f"/v1/{path}", params={"offset": total - 1}).json()[field]) == 1
