"""Books in the package answer lookups that a site's own results do not."""

from fastapi.testclient import TestClient

from support.servers import result_for
from tilebook.kernels.gpus import H100
from tilebook.service import local, store
from tilebook.service.app import create_app
from tilebook.service.database import open_database
from tilebook.service.schemas import Query
from tilebook.service.settings import Settings
from tilebook.tuner.book import Book, Entry
from tilebook.tuner.bookfile import dump_book


def test_the_service_and_a_local_query_take_a_sites_own_result_first(shipped_folder, tmp_path):
    queries = [Query(m=m, n=2112, k=7168, gpu="h100") for m in (16, 32)]
    book = Book()
    for query in queries:
        book.add(query.problem(), Entry.of(result_for(query.problem(), time_us=5.0)))
    (shipped_folder / "h100.json").write_bytes(dump_book(book, H100))

    url = f"sqlite:///{tmp_path / 'own.db'}"
    with open_database(url) as engine:
        with engine.begin() as connection:
            store.add_results(connection, [result_for(queries[0].problem(), time_us=9.0)])
        assert [local.look_up(engine, query).time_us for query in queries] == [9.0, 5.0]
        http = TestClient(create_app(engine, Settings(db=url)))
        replies = [http.get("/v1/config", params=query.model_dump(exclude_none=True)) for query in queries]
    assert [reply.json()["time_us"] for reply in replies] == [9.0, 5.0]
