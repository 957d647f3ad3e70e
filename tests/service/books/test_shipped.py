"""Books in the package answer lookups that a site's own results do not."""

from fastapi.testclient import TestClient

from support.servers import result_for
from tilebook.kernels.gpus import H100
from tilebook.service.books.misses import Misses
from tilebook.service.db import store
from tilebook.service.db.database import open_database
from tilebook.service.db.mirror import Mirror
from tilebook.service.jobs.board import JobBoard
from tilebook.service.schemas import Query
from tilebook.service.settings import Settings
from tilebook.service.web.app import create_app
from tilebook.service.worker import local
from tilebook.tuner.books import shipped
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.keys import make_problem


def test_the_service_and_a_local_query_take_a_sites_own_result_first(shipped_folder, tmp_path):
    queries = [Query(m=m, n=2112, k=7168, gpu="h100") for m in (16, 32)]
    book = Book()
    for query in queries:
        book.add(query.problem(), Entry.of(result_for(query.problem(), time_us=5.0)))
    shipped.write(book, H100)

    url = f"sqlite:///{tmp_path / 'own.db'}"
    with open_database(url) as engine:
        with engine.begin() as connection:
            store.add_results(connection, [result_for(queries[0].problem(), time_us=9.0)])
        assert [local.look_up(engine, query).time_us for query in queries] == [9.0, 5.0]
        http = TestClient(create_app(engine, Settings(db=url)), "http://127.0.0.1")
        replies = [http.get("/v1/config", params=query.model_dump(exclude_none=True)) for query in queries]
    assert [reply.json()["time_us"] for reply in replies] == [9.0, 5.0]


def test_a_bucket_that_a_shipped_book_has_measured_is_no_miss(shipped_folder, tmp_path):
    problem, book = make_problem(16, 2112, 7168, gpu="h100"), Book()
    book.add(problem, Entry.of(result_for(problem)))
    shipped.write(book, H100)
    with open_database(f"sqlite:///{tmp_path / 'own.db'}") as engine:
        misses = Misses(engine, Mirror(engine), JobBoard(engine), tune=False)
        misses.record({problem._replace(m=m): 1 for m in (15, 31)})
        assert [miss.m for miss in misses.most_used(10)] == [32]
