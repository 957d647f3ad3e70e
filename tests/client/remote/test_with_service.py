"""The embedded client and the examples against a real service, whose GPU is a fake H100."""

import json
import os
import re
import subprocess
import sys

import pytest
import torch

import tilebook
from support.servers import SMALL_MODEL, TESTS, Site, result_for, wait_for
from tilebook.client.runtime import picker, session
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.server = site.serve(gpus=1)
        yield site


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(session, "_default_devices", lambda: [CPU])


def pick(m, n):
    return picker.pick("gemm", m, n, 256, dtype="fp8", device=CPU, chained=True).config


def test_a_miss_is_tuned_and_a_refresh_ends_it(site):
    client = site.server.client
    tilebook.use(site.server.url)
    pick(33, 384)
    (bucket,) = session.misses()
    session.active.misses.report()
    # The live book says when it is done. Asking for the config would be a miss of its own.
    before = tilebook.status().book_id
    wait_for(lambda: tilebook.refresh().book_id != before)
    assert pick(33, 384).fields().items() <= client.best_config(**bucket._asdict()).config.items()
    assert session.misses() == {bucket: 1}


def test_pinned_ranks_agree_while_a_retune_lands(site, monkeypatch, tmp_path):
    client, problem = site.server.client, make_problem(16, 512, 256, gpu="h100", space="triton")

    def land(config):
        site.add(result_for(problem, config=config.fields()))
        wait_for(lambda: config.fields().items() <= client.best_config(**problem._asdict()).config.items())

    *_, old, new = space_of(problem).ranked(problem, 12)
    land(old)
    book, choices = client.publish("h100"), []
    for rank in range(8):
        monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path / str(rank)))
        tilebook.use(site.server.url, book.id)
        monkeypatch.setattr(session.active.misses, "_url", None)  # tuning these would only take time
        if rank == 4:
            land(new)
        assert tilebook.refresh().book_id == book.id
        rows = [16, 1, 77, 900]
        choices.append({m: pick(m, 512) for m in rows[rank % 4 :] + rows[: rank % 4]})
    assert choices == choices[:1] * 8
    assert choices[0][16] == old
    tilebook.use(site.server.url)
    assert pick(16, 512) == new


def test_the_examples(site, tmp_path):
    def run(name, *arguments, **variables):
        path = os.pathsep.join(filter(None, [str(TESTS.parent), os.getenv("PYTHONPATH")]))
        environment = os.environ | {"TILEBOOK_URL": site.server.url, "PYTHONPATH": path} | variables
        command = [sys.executable, TESTS.parent / "examples" / name, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "config.json").write_text(json.dumps(SMALL_MODEL))
    variable, book_id = run("pretune.py", tmp_path / "config.json", "--m", "16").strip().split("=")
    said = run("embedded.py", **{variable: book_id})
    assert f"book_id='{book_id}', origin='service'" in said
    # Four tensors are rounded to fp8, and the interpreter rounds them badly.
    assert float(re.search(r"against fp32: (\S+)", said)[1]) < 0.2
    assert len(re.findall(r"\d+x\d+ tiles", run("query.py"))) == 4
