"""What Triton's interpreter cannot show: real graphs, compilers and disk caches."""

import pytest
import torch
import triton

from support.users.autotuned import BLOCKS, Tuned, add

pytestmark = pytest.mark.gpu


def test_a_graph_is_captured_untimed_and_replays(hosts, warnings):
    hosts.start("a")
    tuned, graph = Tuned(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        assert (tuned(), tuned.timed) == (16, [])
    graph.replay()
    assert tuned.out.tolist() == list(range(1, 101))
    assert (tuned(), tuned.timed, warnings()) == (32, list(BLOCKS), [])


def test_tritons_disk_cache_answers_a_miss_and_is_shared(hosts, warnings, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    Tuned(cache_results=True)()
    hosts.start("a")
    later = Tuned(64, cache_results=True)
    assert (later(), later.timed, warnings()) == (32, [], [])
    assert [result.config["BLOCK"] for result in hosts.results("a")] == [32]


def test_a_first_config_that_the_gpu_cannot_run_is_passed_over(hosts):
    hosts.start("a", autotune="never")
    kernel = triton.autotune([triton.Config({"BLOCK": 2048}, num_warps=warps) for warps in (64, 4)], [])(add)
    kernel[1,](*torch.ones(2, 256, device="cuda"), 256, 0)
    assert kernel.best_config.num_warps == 4


@pytest.mark.parametrize(("backend", "shared"), [("aot_eager", 1), ("inductor", 0)])
def test_torch_compile_traces_a_kernel_whole(hosts, warnings, backend, shared):
    hosts.start("a")
    kernel = triton.autotune([triton.Config({"BLOCK": block}) for block in BLOCKS], ["n"], reset_to_zero=["out"])(add)

    def copy(x):
        out = torch.zeros_like(x)
        kernel[lambda meta: (triton.cdiv(100, meta["BLOCK"]),)](x, out, 100, 0)
        return out

    x = torch.randn(100, device="cuda")
    assert torch.equal(torch.compile(copy, backend=backend, fullgraph=True)(x), x)
    assert (len(hosts.results("a")), [each for each in warnings() if "shar" in each]) == (shared, [])
