"""The example package, installed for some workers and not for the web process."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.servers import TESTS, wait_for
from tilebook import InputError

CHECKS = """
import sys
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.packages import load_packages

load_packages()
assert "torch" not in sys.modules
from relu_op.workload import ReluWorkload

problem = make_problem(3, 1040, op="relu", gpu="h100", variant="cap=6")
space, workload = space_of(problem), ReluWorkload(problem, 2, sys.argv[1])
assert [workload.fault(config) for config in space.ranked(problem, 16)] == [None] * 6
workload.run = lambda config, call: workload.outputs.zero_()
assert "differ" in workload.fault(space.baseline(problem))
"""

BROKEN = """
from dataclasses import dataclass, replace
from relu_op import RELU, ReluSpace
from tilebook.ops import Config

@dataclass(frozen=True)
class Tiles(Config):
    sides: tuple = (1, 2)

TAKEN, UPPER = replace(RELU, name="gemm"), replace(RELU, name="Relu")
TUPLES = replace(RELU, name="tuples", spaces={"triton": type("Space", (ReluSpace,), {"config_type": Tiles})()})
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    source = shutil.copytree(TESTS.parent / "examples" / "relu-op", folder / "source")
    flags = "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", folder / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, source], check=True)
    return folder / "site"


def test_a_worker_with_the_package_tunes_for_a_web_process_without_it(each_site, installed):
    site = each_site
    server = site.serve()
    shapes = [{"op": "relu", "m": 16, "n": n, "variant": "cap=6"} for n in (4096, 100)]
    with pytest.raises(InputError, match="'relu' is not one of"):
        server.client.submit(shapes)
    worker = site.worker(0, path=[installed])
    wait_for(lambda: server.http.get("/v1/workers").json()["workers"])
    with pytest.raises(InputError, match="cap must be a whole number"):
        server.client.submit([shapes[0] | {"variant": "cap=-1"}])
    job = server.tune(*shapes, {"m": 16, "n": 256, "k": 512})
    timed, refused, gemm = server.client.job_results(job.id)
    assert (timed.status, timed.dtype, gemm.status) == ("timed", "bf16", "timed")
    assert (refused.status, refused.reason) == ("failed", "n: must be a multiple of 16, not 100")
    exact, near = server.client.best_configs([shapes[0], shapes[0] | {"m": 12}])
    assert (exact.source, near.source, exact.config, near.config) == ("measured", "nearest", *[timed.config] * 2)
    assert len(server.http.get("/v1/candidates", params=shapes[0]).json()["candidates"]) == 6
    assert server.tune(shapes[0]).reused == 1
    assert b'"op": "relu"' in server.client.book("h100").data
    server.client.report_misses({exact.problem._replace(m=30): 1})
    wait_for(lambda: "relu 32x4096 with cap=6" in site.timed)

    worker.stop()
    site.worker(1)
    waiting = server.client.submit([{"op": "relu", "m": 1, "n": 64}])
    wait_for(lambda: "it needs relu at revision" in server.client.job(waiting.id).message)


def test_its_configs_match_its_reference_and_a_wrong_one_does_not(installed, device):
    environment = os.environ | {"PYTHONPATH": str(installed)}
    subprocess.run([sys.executable, "-P", "-c", CHECKS, device], env=environment, check=True)


def test_ops_at_fault_are_left_out_with_the_reason_and_the_rest_is_tuned(site, installed):
    reasons = {"TAKEN": "gemm already", "UPPER": "lower-case", "TUPLES": "sides must be", "Tiles": "an Op", "NO": "NO"}
    (about := site.folder / "broken-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[tilebook.ops]\n" + "".join(f"{n} = broken:{n}\n" for n in reasons))
    (site.folder / "broken.py").write_text(BROKEN)
    (site.folder / "relu.csv").write_text("m,n\n16,4096\n")
    tune = site.run("tune", "--op", "relu", "--shapes", "relu.csv", "--json", gpus=1, path=[site.folder, installed])
    assert [result["status"] for result in json.loads(tune.out)["results"]] == ["timed"], tune.err
    for name, reason in reasons.items():
        assert reason in tune.err.partition(f"The op {name} ")[2].partition("\n")[0]
