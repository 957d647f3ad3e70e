import subprocess
import sys

import httpx
import pytest

import tilebook
from support.servers import SMALL_MODEL, Site
from tilebook import Client, InputError
from tilebook.client.remote import http
from tilebook.client.remote.http import ServiceError, UnavailableError

SHAPE = {"m": 16, "n": 2112, "k": 7168}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site.serve()


def client_of(handler):
    return Client("http://user:secret@tilebook.test", transport=httpx.MockTransport(handler))


def test_a_config_reads_by_attribute(server):
    answer = server.client.best_config(16, 2112, 7168, groups=4, num_sms=112)
    assert (answer.op, answer.groups, answer.num_sms, answer.source) == ("gemm_masked", 4, 112, "predicted")
    assert answer.config.block_m == answer.config["block_m"]
    assert not hasattr(answer.config, "block_q")


def test_the_url_and_gpu_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("TILEBOOK_URL", f"{server.url}/")
    monkeypatch.setenv("TILEBOOK_GPU", "h200")
    with Client() as client:
        answers = client.best_configs([SHAPE, SHAPE | {"gpu": "h100"}])
    assert [answer.gpu for answer in answers] == ["NVIDIA H200", "NVIDIA H100 80GB HBM3"]


def test_a_long_list_is_split_and_keeps_its_order_and_numbering(server, monkeypatch):
    monkeypatch.setattr(http, "_QUERIES_PER_REQUEST", 2)
    queries = [SHAPE | {"m": m} for m in (5, 4, 3, 2, 1)]
    assert [answer.m for answer in server.client.best_configs(queries)] == [5, 4, 3, 2, 1]
    with pytest.raises(InputError) as refusal:
        server.client.best_configs([*queries, SHAPE | {"k": 100}])
    assert refusal.value.field == "queries[5].k"


def test_a_job_is_submitted_followed_and_cancelled(server):
    job = server.client.submit(model=SMALL_MODEL | {"clip_qkv": float("inf")}, m=[16])
    states = server.client.follow(job.id, interval=0)
    assert "no worker fits" in next(states).message
    server.client.cancel(job.id)
    assert [state.status for state in states] == ["cancelled"]
    assert {result.status for result in server.client.job_results(job.id)} == {"pending"}
    with pytest.raises(InputError, match="id: "):
        server.client.job("x?limit=1")


def test_following_rides_out_a_restart_and_a_newer_services_fields(server):
    ended = server.http.delete(f"/v1/jobs/{server.client.submit([SHAPE]).id}").json()
    replies = iter([httpx.Response(502), httpx.Response(503), httpx.Response(200, json=ended | {"new": 1})])
    assert [job.id for job in client_of(lambda _: next(replies)).follow("0", interval=0)] == [ended["id"]]
    with pytest.raises(UnavailableError):
        list(client_of(lambda _: httpx.Response(503)).follow("0", interval=0, patience=0))


def test_an_unreachable_service_is_named_without_its_password():
    def refuse(_request):
        raise httpx.ConnectError("refused")

    with pytest.raises(UnavailableError, match=r"^cannot reach the service at http://tilebook.test: refused$"):
        client_of(refuse).best_config(**SHAPE)


@pytest.mark.parametrize(
    "response", [httpx.Response(200, text="<html>"), httpx.Response(200, json={}), httpx.Response(404, text="<html>")]
)
def test_another_kind_of_server_is_an_error(response):
    with pytest.raises(ServiceError, match=r"tilebook\.test"):
        client_of(lambda _: response).best_config(**SHAPE)


@pytest.mark.parametrize("url", ["tilebook.test:8000", "ftp://tilebook.test", "http://", "http://tilebook.test:port"])
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="url: "):
        Client(url)


def test_the_package_loads_libraries_only_when_they_are_used():
    program = """
import sys, tilebook
assert not {"httpx", "numpy", "torch"} & set(sys.modules)
tilebook.Client
assert not {"torch", "triton", "cuda", "pydantic", "sqlalchemy"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    assert all(hasattr(tilebook, name) for name in tilebook.__all__)


def test_the_token_comes_from_the_environment_and_stays_out_of_errors(monkeypatch):
    def handler(request):
        return httpx.Response(200, json={"jobs": []} if request.headers["Authorization"] == "Bearer sesame" else {})

    monkeypatch.setenv("TILEBOOK_TOKEN", "sesame\n")
    assert Client("http://tilebook.test", transport=httpx.MockTransport(handler)).jobs() == []
    with pytest.raises(InputError, match=r"^token: must be printable ASCII$"):
        Client("http://tilebook.test", token="ses\name")


@pytest.mark.parametrize("id_", ["", ".", ".."])
def test_an_id_that_would_lead_to_another_route_is_refused(id_):
    client = client_of(lambda request: pytest.fail(f"{request.url} was asked"))
    for call in client.job, client.cancel, client.withdraw, client.delete_book, lambda id_: client.book(book_id=id_):
        with pytest.raises(InputError, match="id: must be an id"):
            call(id_)
