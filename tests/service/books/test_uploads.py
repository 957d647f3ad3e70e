"""`POST /v1/results`, which must never store what would spoil a book for its readers."""

import json
from dataclasses import asdict

import pytest

from tilebook.kernels.gpus import H100, H200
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


def test_a_kernels_keys_are_one_addition_and_stay_out_once_withdrawn_unless_timed_anew(server):
    bad = [RESULT | {"op": "users.bad", "variant": f"n={n}"} for n in range(5)]
    before = len(server.client.additions())
    upload(server, *bad[:3], RESULT | {"op": "users.good"})
    upload(server, *bad[3:])
    new = {each.results: each.id for each in server.client.additions()[: -before or None]}
    assert sorted(new) == [1, 5]
    server.client.withdraw(new[5])
    assert upload(server, *bad).json() == {"added": 0}
    assert upload(server, bad[0] | {"time_us": 5}, bad[1]).json() == {"added": 1}
    book = parse_book(server.client.book("h100").data).book
    assert [(key.variant, entry.time_us) for key, entry in book if key.op == "users.bad"] == [("n=0", 5)]
    assert book.forms("users.good")


@pytest.mark.parametrize(("name", "counts"), [("NVIDIA GeForce RTX 3080", (68, 70)), ("NVIDIA RTX 2060", (34, 30))])
def test_cards_of_one_name_keep_the_results_of_their_own_count_of_sms(server, name, counts):
    key = {"op": RESULT["op"], "variant": RESULT["variant"], "m": 1, "n": 1, "gpu": name}
    for sms in counts:
        assert upload(server, RESULT | {"time_us": sms}, name=name, arch=86, num_sms=sms).json() == {"added": 1}
    for sms in counts:
        assert server.client.best_config(**key, num_sms=sms, revision=RESULT["revision"]).time_us == sms
    assert {each.num_sms for each, _ in parse_book(server.client.book(name).data).book} == set(counts)
    misses = [key | {"variant": "n=1", "dtype": "any", "space": "autotune", "num_sms": sms} for sms in counts]
    server.http.post("/v1/misses", json={"misses": misses})
    listed = server.http.get("/v1/misses").json()["misses"]
    assert {miss["num_sms"] for miss in listed if miss["gpu"] == name} == set(counts)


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


@pytest.mark.parametrize("facts", [{"num_sms": 1 << 20}, {"num_sms": 0}, {"name": "New", "arch": -1}, {"name": ""}])
def test_a_gpu_at_fault_is_refused(server, facts):
    assert upload(server, RESULT, **facts).status_code == 422


def test_a_kernel_at_its_limit_keeps_its_keys_and_holds_up_no_other(site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_KERNEL_KEYS", 1)
    with open_database(site.database_url) as engine:

        def added(gpu=H100, **change):
            body = Upload.parse({"gpu": asdict(gpu), "results": [RESULT | change]})
            return take_upload(engine, Mirror(engine), body).added

        assert (added(), added(time_us=5)) == (1, 1)
        with pytest.raises(ValueError, match="kernel may have 1 keys"):
            added(variant="n=9")
        assert (added(op="users.other"), added(H200, variant="n=9")) == (1, 1)
