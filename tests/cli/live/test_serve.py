"""`tilebook bench vllm --serve`."""

import json
import signal
from pathlib import Path

import pytest
from cli.live.live_models import DENSE, HYBRID

from support.servers import wait_for
from tilebook.cli.live.engines import VLLM
from tilebook.cli.live.server import serve_flags
from tilebook.cli.live.workload import DEFAULT_LOADS, Load, Traffic
from tilebook.tuner.books.bookfile import parse_book

SMALL = "--serve", "--load=2,3,40,60", "--rounds=1"


def test_two_servers_get_the_same_requests_in_turn(bench):
    variables = {"TILEBOOK_RECORD": "record", "VLLM_API_KEY": "key", "http_proxy": "http://127.0.0.1:1"}
    (bench.site.folder / "deep_gemm").mkdir()
    (bench.site.folder / "deep_gemm/kernel.cubin").touch()
    flags = "--serve", "--load=2,3,40,60", "--load=1,1,100,60", "--rounds=2", "--tp=2", "--engine=kv_cache_dtype=fp8"
    done = bench.run("--json", *flags, variables=variables)
    assert done.returncode == 0, done.err
    report = json.loads(done.out)
    two, one = report["loads"]
    assert (two["users"], two["requests"], two["stock"]["tokens_per_s"], one["users"]) == (2, 3, 400, 1)
    assert two["ratio"] == pytest.approx({"tokens_per_s": 1.25, "ttft_ms": 0.8, "tpot_ms": 1.25})
    assert "Round 2, 1 user, 100 in, 60 out, tilebook: 250.0 tokens/s; TTFT 25.0 ms; TPOT 4.000 ms" in done.err
    assert [report[name] for name in ("vllm", "torch", "triton")] == ["0.0.fake", "0.0", "0.1"]
    assert (report["deep_gemm_warmup"], report["deep_gemm_cached"], report["warnings"]) == ("relax", 1, [])
    assert (report["fused_all_reduce_tokens"]["stock"], len(two["stock"]["rounds"])) == (128, 2)

    timed = [line for line in bench.journal("request") if line["request"][1] > 30]
    assert "".join(line["side"][0] for line in timed) == "ssstttst" + "tttsssts"
    stock, ours = ([line for line in timed if line["side"] == side] for side in ("stock", "tilebook"))
    assert [(line["request"], line["first"]) for line in stock] == [(line["request"], line["first"]) for line in ours]
    assert len({line["first"] for line in stock}) == 4

    stock, ours = bench.starts()["stock"], bench.starts()["tilebook"]
    assert stock["weights"] == ours["weights"] == ["dummy", "seeded"]
    assert (stock["TILEBOOK_REQUIRE"], stock["TILEBOOK_RECORD"], stock["TILEBOOK_BOOK"]) == (None, None, None)
    assert (ours["TILEBOOK_REQUIRE"], ours["TILEBOOK_RECORD"]) == ("1", "record")
    assert (ours["VLLM_ENABLE_V1_MULTIPROCESSING"], ours["VLLM_API_KEY"]) == (None, None)
    assert (stock["arguments"]["kv_cache_dtype"], stock["arguments"]["host"]) == ("fp8", "127.0.0.1")
    bench.assert_all_ended()
    assert not list(bench.site.folder.glob("tilebook-bench-*"))


def test_servers_that_do_not_fit_together_run_apart_and_the_table_shows_a_loss(bench):
    done = bench.run(*SMALL, room=1, variables={"VLLM_DEEP_GEMM_WARMUP": "skip"})
    assert done.returncode == 0, done.err
    rows = [" ".join(line.split()) for line in done.out.splitlines()]
    assert "2 users, 40 in, 60 out tokens/s 400 500 1.25x faster" in rows
    assert "TTFT, ms 20.0 25.0 0.80x slower" in rows
    assert "The engines ran one after the other." in rows
    assert "DeepGEMM's warm-up was `skip`, and its cache held 0 kernels" in done.out


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise", "its server ended with status 1: RuntimeError: Engine failed"),
        ("refuse", "3 of 3 requests failed, with HTTP Error 500: Internal Server Error: RuntimeError: an illegal"),
        ("cut", "some replies were cut short (see"),
    ],
)
def test_a_server_that_fails_gives_its_cause_and_no_figure(bench, fault, cause):
    done = bench.run(*SMALL, fault={"tilebook": fault})
    assert (done.returncode, done.out) == (1, "")
    assert f"the tilebook engine failed: {cause}" in done.err
    bench.assert_all_ended()


def test_no_server_outlives_a_killed_command(bench):
    process = bench.start(*SMALL, fault={"stock": "hang"})
    wait_for(lambda: len(bench.starts()) == 2)
    process.stop(signal.SIGKILL)
    bench.assert_all_ended()


def test_tuning_covers_the_steps_of_a_server(bench):
    bench.report(*SMALL, "--tune", "--book=tuned.json")
    book = parse_book(Path(bench.starts()["tilebook"]["TILEBOOK_BOOK"]).read_bytes()).book
    assert {1, 16, 64, 512, 8192} <= {problem.m for problem, _ in book if problem.op == "gemm"}


def test_lengths_vary_by_a_quarter_and_the_cache_holds_the_longest_that_meet():
    drawn = Load(60, 180, 1024, 256).draw(range(1000, 30_000))
    prompts, replies = [len(prompt) for prompt, _ in drawn], [reply for _, reply in drawn]
    assert 768 <= min(prompts) < 800 < 1250 < max(prompts) <= 1280
    assert 192 <= min(replies) < 200 < 310 < max(replies) <= 320

    arguments = VLLM.sized(Traffic(DEFAULT_LOADS, rounds=1), DENSE)
    tokens = arguments["kv_cache_memory_bytes"] // (4 * 2 * 4 * 128 * 2)
    for load in DEFAULT_LOADS:
        lengths = [len(prompt) + reply for prompt, reply in load.draw(range(1000, 30_000))]
        assert max(sum(lengths[at : at + load.users]) for at in range(load.requests)) < tokens < 85_000
        assert max(lengths) <= arguments["max_model_len"]
    assert "max_num_seqs" not in arguments
    assert VLLM.sized(Traffic(DEFAULT_LOADS, rounds=1), HYBRID)["max_num_seqs"] == 60


def test_arguments_become_flags():
    arguments = {"a_b": True, "c": False, "size": 8e9, "sizes": [1, 2], "config": {"on": True}, "word": "x", "no": None}
    expected = '--a-b|--no-c|--size|8000000000|--sizes|1|2|--config|{"on": true}|--word|x|--no|None'
    assert "|".join(serve_flags(arguments)) == expected
