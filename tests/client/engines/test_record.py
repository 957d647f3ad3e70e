"""From the layers of a served model to a book, with no planner."""

import json
import logging
import os

import pytest

from support.servers import Site, file_of, result_for, wait_for
from tilebook import Client
from tilebook.client.engines import plugin, rank, record
from tilebook.client.engines.report import Report
from tilebook.client.runtime import session
from tilebook.client.runtime.kernel_set import Scope
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops.eligibility import Experts, Linear

LOG = logging.getLogger("engine")
EXPERTS = Experts(768, 2048, 16, 8, 128)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        server = site.serve(gpus=1)
        server.site = site
        yield server


def served(layer, **scope):
    report, op_shapes = Report({"layers.0.a": "layer"}, {"layers.0.b": "it is not fp8"}), layer.op_shapes()
    return record.Served("chat", "vllm", report, {"layers.0.a": op_shapes}, Scope(frozenset(op_shapes), **scope))


def test_ranks_add_to_one_file_which_the_next_start_replaces(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_RECORD", str(file := tmp_path / "new" / "layers.csv"))
    for layer in Linear(256, 128), EXPERTS, Linear(256, 128):
        record.write(LOG, served(layer), H100)
    assert file.read_text().splitlines() == [
        "op,m,n,k,groups,dtype,num_sms,timing,variant,space",
        'experts,,768,2048,16,fp8,,,"top_k=8,total=128",',
        "gemm,,256,128,1,fp8,,,,",
        "quantize,,128,,1,bf16,,,,",
    ]
    os.utime(file, (0, 0))
    record.write(LOG, served(Linear(8, 256), caps=frozenset({112}), timings=frozenset({"plain"})), H100)
    assert file.read_text().splitlines()[1:] == ["gemm,,8,256,1,fp8,112,plain,,", "quantize,,256,,1,bf16,,,,"]


@pytest.mark.parametrize(
    "content",
    [
        b"my notes\n",
        b"\x00\xff" * 9999,
        b"op,m,n,k,groups,dtype,num_sms,timing,variant,space\ngemm,7,8,128,1,fp8,,,,\n",
    ],
    ids=["text", "binary", "own shapes"],
)
def test_a_file_that_is_no_record_stays_as_it_is(tmp_path, monkeypatch, caplog, content):
    monkeypatch.setenv("TILEBOOK_RECORD", str(file := tmp_path / "layers.csv"))
    file.write_bytes(content)
    record.write(LOG, served(EXPERTS), H100)
    assert file.read_bytes() == content
    assert "something other than an earlier record" in caplog.text


def test_a_recorded_file_is_tuned_as_it_is(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_RECORD", str(file := tmp_path / "layers.csv"))
    for layer in Linear(256, 128), EXPERTS:
        record.write(LOG, served(layer), H100)
    tuned = server.site.run("tune", "--shapes", file, "--m", "1,16", "--json", TILEBOOK_URL=server.url)
    assert tuned.returncode == 0, tuned.err
    layers = server.http.get(f"/v1/jobs/{json.loads(tuned.out)['id']}/plan").json()["layers"]
    assert {each["op"]: each["tuned"] for each in layers} == {"experts": 2, "gemm": 2, "quantize": 2}


@pytest.mark.parametrize("space", ["full", "invariant"])
def test_a_rank_reports_its_model_and_its_next_start_is_tuned(server, tmp_path, monkeypatch, space):
    monkeypatch.setenv("TILEBOOK_INVARIANT", str(int(space == "invariant")))
    monkeypatch.setenv("TILEBOOK_URL", server.url)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path))
    monkeypatch.setattr(rank, "device", lambda: session._CPU)
    problem = make_problem(16, 384, 640, gpu="h100", space=space)
    rank.announce(LOG, rank.load(served(Linear(384, 640))._replace(name=space)), Report())
    assert session.current().kernel_set(rank.device()).miss(problem)
    with Client(server.url) as client:
        wait_for(lambda: [each for each in client.deployments() if each.job and each.name == space])
        (deployment,) = (each for each in client.deployments() if each.name == space)
        server.finish(deployment.job)
        layers = client.deployment(deployment.id).layers
    assert (deployment.name, deployment.engine) == (space, "vllm")
    assert [(each["name"][-1], each["op"]) for each in layers] == [("a", "gemm"), ("a", "quantize"), ("b", None)]
    monkeypatch.setattr(session, "_started", False)
    rank.announce(LOG, rank.load(served(Linear(384, 640))._replace(name=space)), Report())
    assert not session.current().kernel_set(rank.device()).miss(problem)


def test_a_file_or_a_service_that_fails_costs_a_warning(server, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TILEBOOK_RECORD", str(tmp_path))
    record.write(LOG, served(EXPERTS), H100)
    record.send(LOG, served(EXPERTS), H100, f"{server.url}/nowhere").join()
    assert "cannot write the file of TILEBOOK_RECORD" in caplog.text
    assert "could not report this model's layers" in caplog.text


def test_a_server_on_which_we_step_aside_needs_no_book_for_its_gpu_under_a_name(server, tmp_path, monkeypatch, caplog):
    with Client(server.url) as client:
        client.point_name("fleet", client.import_book(file_of(result_for(make_problem(1, 128, 128, gpu="h100")))).id)
    for name, value in {"URL": server.url, "BOOK": "fleet", "GPU": "l40s", "CACHE": str(tmp_path)}.items():
        monkeypatch.setenv(f"TILEBOOK_{name}", value)
    plugin.step_aside(LOG, "the GPU is not a Hopper")
    assert "Tilebook is disabled" in caplog.text
