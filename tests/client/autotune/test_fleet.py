"""Hosts that share their kernels' results through a real service."""

import json
import os
import socket
import subprocess
import sys
import threading

import pytest

from support.servers import TESTS, Site, wait_for
from support.users.autotuned import BLOCKS, Tuned
from tilebook.client.autotune import choice, hook, library, link, local
from tilebook.kernels.gpus import Gpu

KERNEL = "support.users.autotuned.add"

FORKING = """
import multiprocessing, sys
sys.modules.update(dict.fromkeys("alembic dbos fastapi pydantic_settings sqlalchemy starlette uvicorn".split()))
import tilebook
from support.users.autotuned import Tuned

tilebook.share_autotune()
Tuned()(n=51)
child = multiprocessing.get_context("fork").Process(target=Tuned(), args=(52,))
child.start()
child.join()
Tuned()(n=53)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        server = site.serve(TILEBOOK_TOKEN="writer", TILEBOOK_READ_TOKEN="reader")
        server.http.headers["Authorization"] = "Bearer reader"
        yield server


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    """For withdrawals, which would take the other tests' results with them."""
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site.serve(TILEBOOK_TOKEN="writer", TILEBOOK_READ_TOKEN="reader")


def sent():
    wait_for(lambda: "tilebook-results" not in [thread.name for thread in threading.enumerate()])


def stored(server, n):
    return server.http.get("/v1/shapes", params={"search": f"add n={n}"}).json()["shapes"]


def test_one_host_times_and_the_others_do_not(hosts, server, warnings):
    hosts.start("early", url=server.url, token="reader")
    Tuned()(n=10)
    sent()
    early = library.current()
    hosts.start("a", url=server.url, token="writer")
    Tuned()(n=11)
    sent()
    hosts.start("b", url=server.url, token="reader")
    assert Tuned(64)(n=11) == 32
    library._current = early
    assert Tuned(64)(n=11) == 32, "its book is from before that result"
    hosts.start("pinned", url=server.url, token="reader", book=server.client.publish().id)
    assert Tuned(64)(n=11) == 32
    [shape] = stored(server, 11)
    assert shape["gain"] == pytest.approx(2)
    key = {"m": 1, "n": 1, "op": KERNEL, "variant": shape["variant"]}
    candidates = server.http.get("/v1/candidates", params=key).json()["candidates"]
    assert [(each["time_us"], each["chosen"]) for each in candidates] == [(1, True), (2, False), (2, False)]
    assert server.client.best_config(**key, revision=hosts.results("a")[0].revision).source == "measured"
    assert (stored(server, 10), warnings()) == ([], []), "a read token only reads"


@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "hangs"])
def test_with_the_service_down_one_warning_and_a_later_process_sends(hosts, server, warnings, monkeypatch, listens):
    monkeypatch.setattr(library, "DEADLINE", 0.3)
    n = 20 + listens
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        hosts.start("a", url=f"http://127.0.0.1:{port.getsockname()[1]}")
        assert (Tuned()(n=n), Tuned(64)(n=29)) == (32, 64)
        sent()
    monkeypatch.setattr(library, "DEADLINE", link._DEADLINE)
    hosts.start("a", url=server.url, token="writer")
    assert Tuned(64)(n=n) == 32
    sent()
    assert (len(stored(server, n)), len(warnings())) == (1, 1)


def test_an_untimed_key_is_listed_as_a_miss_until_a_host_times_it(hosts, server):
    def missed():
        return [miss["variant"] for miss in server.http.get("/v1/misses").json()["misses"]]

    hosts.start("a", url=server.url, token="reader", autotune="never")
    Tuned()(n=31)
    library.current().misses.report()
    assert ["n=31," in variant for variant in missed()] == [True]
    hosts.start("b", url=server.url, token="writer")
    Tuned()(n=31)
    wait_for(lambda: not missed())


def test_a_gpu_that_the_service_has_never_heard_of(hosts, server, warnings, monkeypatch):
    gpu = Gpu("NVIDIA A100-SXM4-40GB", 80, 108, 166_912)
    monkeypatch.setitem(sys.modules[Gpu.__module__]._by_exact_name, gpu.name, gpu)
    monkeypatch.setattr(choice, "_current_gpu", lambda: gpu)
    for host, fastest in ("a", 16), ("b", 64):
        hosts.start(host, url=server.url, token="writer")
        assert Tuned(fastest)(n=11) == 16
        sent()
    assert (json.loads(server.client.book(gpu.name).data)["gpu"]["arch"], warnings()) == (80, [])


@pytest.mark.skipif("TRITON_INTERPRET" not in os.environ, reason="CUDA does not survive a fork")
def test_a_base_install_and_its_forked_child_send_before_they_exit(server, tmp_path):
    settings = {"TILEBOOK_URL": server.url, "TILEBOOK_TOKEN": "writer", "TILEBOOK_CACHE": str(tmp_path)}
    environment = os.environ | settings | {"PYTHONPATH": str(TESTS)}
    done = subprocess.run([sys.executable, "-P", "-c", FORKING], env=environment, capture_output=True, text=True)
    assert (done.stderr, [len(stored(server, n)) for n in (51, 52, 53)]) == ("", [1, 1, 1])


def withdraw_newest(server):
    server.client.withdraw(server.client.additions(1)[0].id)


@pytest.mark.parametrize("how", ["live", "pinned", "read token", "unacknowledged", "Triton's disk cache"])
def test_a_withdrawn_winner_is_timed_again_after_a_restart(hosts, own_server, monkeypatch, warnings, request, how):
    n, settings = 100 + request.node.callspec.indices["how"], {"url": own_server.url, "token": "writer"}
    if how == "pinned":
        hosts.start("other")
        Tuned()(n=1)
        settings["book"] = hosts.book("other")
    hosts.start("a", **settings)
    Tuned(32)(n=n)
    sent()
    hosts.start("a", **settings)
    assert Tuned(64)(n=n) == 32, "it counts until it is withdrawn"
    withdraw_newest(own_server)

    options = {}
    if how == "read token":
        settings["token"] = "reader"
    elif how == "unacknowledged":
        local.keep(*hosts.results("a"), "unsent")
    elif how == "Triton's disk cache":  # which the interpreter lacks
        options["cache_results"] = True
        monkeypatch.setattr(hook, "_ask_disk", lambda *_: pytest.fail("it holds the withdrawn winner"))
    hosts.start("a", **settings)
    later = Tuned(64, **options)
    assert (later(n=n), later.timed) == (64, list(BLOCKS))
    sent()
    hosts.start("a", **settings)
    assert (Tuned(16)(n=n), warnings()) == (64, [])


def test_a_withdrawn_winner_is_not_run_untimed_either(hosts, own_server):
    hosts.start("a", url=own_server.url, token="writer")
    Tuned(32, blocks=(8, 32))(n=200)
    sent()
    withdraw_newest(own_server)
    for settings in {"url": own_server.url, "token": "reader"}, {}:
        hosts.start("a", autotune="never", **settings)
        assert [Tuned(blocks=(8, 32))(n=n) for n in (201, 200)] == [8, 8]


def test_a_refused_token_is_no_withdrawal(hosts, server, warnings):
    hosts.start("a", url=server.url, token="writer")
    Tuned(32)(n=61)
    sent()
    hosts.start("a", url=server.url, book=hosts.book("a", BLOCK=1))
    assert Tuned(64)(n=61) == 32
    assert ["TILEBOOK_TOKEN" in message for message in warnings()] == [True]
