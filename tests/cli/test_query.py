"""What `tilebook query` says about how far an answer can be trusted."""

import json

from support.servers import result_for
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.keys import autotune_problem, make_problem
from tilebook.tuner.books.results import Result

QUERY = "query", "--m", 16, "--n", 256, "--k", 512
UNTESTED = "nothing has run on NVIDIA B200"


def test_it_says_that_nothing_has_run_on_a_gpu_until_something_has(site, tilebook):
    def note(gpu):
        return json.loads(tilebook(*QUERY, "--gpu", gpu, "--json")[1]).get("note", "none")

    assert UNTESTED in tilebook(*QUERY, "--gpu", "b200")[1]
    assert UNTESTED in note("b200")
    site.add(result_for(make_problem(1, 1024, 1024, gpu="b200")))
    assert (note("b200"), note("h200")) == ("none", "none")


def test_the_service_says_so_too(site, tilebook, monkeypatch):
    site.add(result_for(make_problem(1, 1024, 1024, gpu="l4")))
    server = site.serve()
    monkeypatch.setenv("TILEBOOK_URL", server.url)
    assert UNTESTED in tilebook(*QUERY, "--gpu", "b200")[1]
    answers = server.client.best_configs({"m": 1, "n": 256, "k": 512, "gpu": gpu} for gpu in ("b200", "h200", "l4"))
    assert [answer.note and UNTESTED in answer.note for answer in answers] == [True, None, None]


def test_an_autotuned_kernel_is_measured_unless_another_revision_is_named(site, tilebook):
    problem = autotune_problem("my_kernels.scan.scan_kernel", "N=4096,x=torch.bfloat16", H100)
    site.add(Result(problem, "0f3a9c51d27be648", {"BLOCK": 256}, 12.5, 0.1, 25.0, (), "Triton", "CUDA"))
    query = "query", "--op", problem.op, "--m", 1, "--n", 1, "--variant", problem.variant
    out = tilebook(*query)[1]
    assert "measured, for revision 0f3a9c51d27be648" in out
    assert "12.50 us" in out
    assert "stale" in tilebook(*query, "--revision", "1" * 16)[1]
