"""`POST /v1/results`, which must never store what would spoil a book for its readers."""

import json
from dataclasses import asdict

import pytest

from tilebook.kernels.gpus import H100
from tilebook.service import limits
from tilebook.service.books.uploads import Upload, take_upload
from tilebook.service.db.database import open_database
from tilebook.service.db.mirror import Mirror
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.ops import OPS

RESULT = {
    "op": "users.make.<locals>.kernel",
    "variant": "mode='<img src=x onerror=alert(1)>',n=8",
    "revision": "0123456789abcdef",
    "config": {"BLOCK": 64, "NOTE": '"; DROP TABLE results; --'},
    "time_us": 4,
    "trials": [{"config": {"BLOCK": 128}, "outcome": "compile_failed", "reason": "too big"}],
}


@pytest.fixture(scope="module")
def server(each_shared_site):
    return each_shared_site.serve()


def upload(server, *results, **facts):
    body = json.dumps({"gpu": asdict(H100) | facts, "results": results})
    return server.http.post("/v1/results", content=body, headers={"Content-Type": "application/json"})


def test_a_result_is_stored_once_and_comes_back_as_it_was_sent(server):
    assert [upload(server, RESULT).json() for _ in range(2)] == [{"added": 1}, {"added": 0}]
    [(problem, entry)] = parse_book(server.client.book("h100").data).book
    assert (problem.op, problem.variant, entry.config) == (RESULT["op"], RESULT["variant"], RESULT["config"])


def test_a_withdrawn_result_stays_out_when_its_host_sends_it_again(server):
    bad = RESULT | {"variant": "n=7"}
    upload(server, bad)
    server.client.withdraw(server.client.additions()[0].id)
    assert upload(server, bad).json() == {"added": 0}
    assert b"n=7" not in server.client.book("h100").data


@pytest.mark.parametrize(
    "change",
    [
        {"op": "gemm"},
        {"op": "a.b c"},
        {"op": "a." + "b" * 255},
        {"variant": "n=\0"},
        {"variant": "n=" + "1" * 2047},
        {"revision": OPS["softmax"].spaces["triton"].revision},
        {"revision": "0123456789abcdef\n"},
        {"config": {"a b": 1}},
        {"config": {"a": 1 << 64}},
        {"config": {"a": float("nan")}},
        {"config": {"a": [1]}},
        {"time_us": 0},
        {"baseline_us": float("inf")},
        {"trials": [{"config": {}, "outcome": "other"}]},
        {"driver": "\0"},
    ],
)
def test_one_result_at_fault_stores_none(server, change):
    response = upload(server, RESULT | {"variant": "n=9"}, RESULT | change)
    assert response.status_code == 422
    assert response.json()["field"].startswith(f"results[1].{next(iter(change))}")
    assert b"n=9" not in server.client.book("h100").data


@pytest.mark.parametrize("facts", [{"num_sms": 133}, {"num_sms": 0}, {"name": "New", "arch": -1}, {"name": ""}])
def test_a_gpu_at_fault_is_refused(server, facts):
    assert upload(server, RESULT, **facts).status_code == 422


def test_beyond_the_limit_only_known_keys_are_taken(site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_AUTOTUNE_KEYS", 1)
    with open_database(site.database_url) as engine:

        def added(**change):
            body = Upload.parse({"gpu": asdict(H100), "results": [RESULT | change]})
            return take_upload(engine, Mirror(engine), body).added

        assert (added(), added(time_us=5)) == (1, 1)
        with pytest.raises(ValueError, match="may have 1 keys"):
            added(variant="n=9")
