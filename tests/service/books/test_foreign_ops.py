"""Results of an op whose code the service lacks, as those of a user's Triton kernel are."""

import json

import pytest

from tilebook import InputError
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book
from tilebook.tuner.books.problem import Problem

OP = "some_engine.model_executor.layers.linear_attention.ops.chunk_output.make.<locals>.chunk_fwd_kernel"
KEY = Problem(OP, 1, 1, 0, 1, "any", H100.name, 132, "autotune", "chained", "BT=64,H=32,q=torch.bfloat16")
CONFIG = {"BK": 64, "EVEN": True, "scale": 0.5, "maxnreg": None, "shift": -1, "mode": "a <b>"}


def book_file():
    book = Book()
    book.add(KEY, Entry("first", CONFIG, 5.0, None))
    book.add(KEY, Entry("second", CONFIG | {"EVEN": 1}, 4.0, 8.0))
    book.add(KEY._replace(dtype="other", variant="BT=32"), Entry("first", {}, 3.0, None))
    return dump_book(book, H100)


@pytest.fixture(scope="module")
def server(each_shared_site):
    server = each_shared_site.serve()
    assert server.client.import_book(book_file()).added == 3
    return server


def test_the_exact_key_is_measured_at_its_revision_and_stale_at_any_other(server):
    query = {"m": 1, "n": 1, "op": OP, "variant": "q=torch.bfloat16, H = 32,BT=64"}
    first = server.client.best_config(**query, revision="first")
    assert (first.problem, first.source, first.time_us) == (KEY, "measured", 5.0)
    assert json.dumps(first.config, sort_keys=True) == json.dumps(CONFIG, sort_keys=True)
    other, unnamed, second_form = server.client.best_configs(
        [query | {"revision": "third"}, query, query | {"variant": "BT=32", "revision": "first"}]
    )
    assert (other.source, other.time_us, unnamed.source, unnamed.time_us) == ("stale", None, "measured", 4.0)
    assert type(other.config.EVEN) is int
    assert (second_form.dtype, second_form.time_us) == ("other", 3.0)


@pytest.mark.parametrize(
    ("change", "status", "field"),
    [
        ({"m": 2}, 404, "op"),
        ({"variant": "BT=64"}, 404, "op"),
        ({"gpu": "h200"}, 404, "op"),
        ({"op": "gem"}, 422, "op"),
        ({"m": 0}, 422, "m"),
        ({"variant": "BT"}, 422, "variant"),
        ({"variant": "a=" + "x" * 2047}, 422, "variant"),
        ({"policy": "waves"}, 422, "policy"),
    ],
)
def test_nothing_is_borrowed_and_a_bad_key_is_refused(server, change, status, field):
    response = server.http.get("/v1/config", params=KEY._asdict() | change)
    assert (response.status_code, response.json()["field"]) == (status, field)


def test_it_cannot_be_tuned(server):
    with pytest.raises(InputError, match=r"shapes\[0\]\.op"):
        server.client.submit([KEY._asdict()])
    assert (
        server.http.post("/v1/misses", json={"misses": [KEY._replace(space="other")._asdict()]}).json()["unknown"] == 1
    )


def test_books_and_commands_have_it(each_shared_site, server):
    assert server.client.book("h100").data == book_file()
    assert server.client.book(book_id=server.client.publish("h100").id).data == book_file()
    export = each_shared_site.start("export", "book.json")
    query = each_shared_site.run("query", "--op", OP, "--m", 1, "--n", 1, "--variant", "BT=32", "--revision", "first")
    assert "3.00 us" in query.out, query.err
    assert (export.wait(60), (each_shared_site.folder / "book.json").read_bytes()) == (0, book_file())


def test_the_dashboards_routes_show_it(server):
    [shape] = server.http.get("/v1/shapes", params={"search": "chunk_fwd h=32"}).json()["shapes"]
    assert (shape.pop("points"), shape.pop("gain"), shape["variant"]) == (1, pytest.approx(2), KEY.variant)
    [point] = server.http.get("/v1/curve", params=shape).json()["points"]
    assert (point["time_us"], point["floor_us"], point["stale"]) == (4.0, None, False)
    assert server.http.get("/v1/candidates", params=shape | {"m": 1}).json()["candidates"] == []
