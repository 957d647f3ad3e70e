"""The race of single steps, and what all races share."""

import fcntl
import importlib.util
import itertools
import json
import signal
from pathlib import Path

import pytest
from cli.live.live_models import DENSE

from support.servers import wait_for
from tilebook.cli.live.engines import SGLANG
from tilebook.cli.live.report import is_invariant
from tilebook.cli.live.workload import DEFAULT_LOADS, Traffic
from tilebook.kernels.gpus import H100, gpu_named
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.bookfile import dump_book, parse_book


def test_both_sides_take_turns_and_every_figure_follows_from_their_times(bench):
    extras = "--engine", 'compilation_config={"mode": 0}', "--engine", "moe-backend=triton", "--set", "rope_theta=5"
    report = bench.report("--profile", "--yardstick", "--tp=2", "--layers=1", *extras, step_us={"tilebook": 799})
    one, eight = report["decode"]
    assert (one["stock"]["us"], one["tilebook"]["us"], one["ratio"]) == pytest.approx((1001, 800, 1001 / 800))
    assert eight["tilebook"]["tokens_per_s"] == pytest.approx(8 / 807e-6)
    assert report["prefill"]["wall"]["stock"]["rounds"] == pytest.approx([40.96] * 3)
    assert report["prefill"]["gpu"]["stock"]["ms"] == pytest.approx(0.4)  # not the 0.5 of the kernels' sum
    assert eight["gpu"]["stock"]["us"] == pytest.approx(400)
    assert report["agreement"] == pytest.approx(
        {"steps": 72, "same_token": 1, "mean_difference": 0.02, "max_difference": 0.02}
    )
    assert report["yardstick"]["mean_difference"] == pytest.approx(0.03)
    assert report["profile"]["stock"]["batch 8"] == [
        {"kernel": "gemm", "calls": 1, "us": pytest.approx(300)},
        {"kernel": "norm", "calls": 1, "us": pytest.approx(200)},
    ]
    assert report["batch_invariant"] == {"stock": True, "tilebook": True}
    assert report["plugin"] == ["Tilebook: book none (shipped); layers taken: 8"]
    assert (report["side_by_side"], report["warnings"], report["layers"]) == (True, [], 1)

    long_runs = [line["side"] for line in bench.journal("run") if line["run"] == [1, 128, 80]]
    assert long_runs == ["stock", "tilebook", "tilebook", "stock", "stock", "tilebook"]
    stock, ours = bench.starts()["stock"], bench.starts()["tilebook"]
    assert (stock["arguments"], stock["config"]) == (ours["arguments"], ours["config"])
    assert stock["weights"] == ours["weights"] == ["dummy", "seeded"]
    assert stock["arguments"]["compilation_config"] == {
        "cudagraph_capture_sizes": [1, 8],
        "pass_config": {"fuse_allreduce_rms": True},
        "mode": 0,
    }
    assert report["fused_all_reduce_tokens"] == {"stock": 128, "tilebook": 128}
    assert stock["arguments"]["moe_backend"] == "triton"
    assert (stock["config"]["num_attention_heads"], stock["config"]["rope_theta"]) == (4, 5)
    bench.assert_all_ended()
    assert not list(bench.site.folder.glob("tilebook-bench-*"))


@pytest.mark.parametrize(("scales", "switches"), [({}, ["0", None]), ({"scale_fmt": "ue8m0"}, [None, "0"])])
def test_the_yardstick_leaves_a_ue8m0_checkpoint_on_deep_gemm_and_changes_its_activations(bench, scales, switches):
    quantization = json.dumps({"quant_method": "fp8", "weight_block_size": [128, 128], **scales})
    bench.report("--yardstick", "--set", f"quantization_config={quantization}")
    starts, names = bench.starts(), ("VLLM_USE_DEEP_GEMM", "VLLM_USE_DEEP_GEMM_E8M0")
    assert [starts["yardstick"][name] for name in names] == switches
    assert [starts["stock"][name] for name in names] == [None, None]


def test_a_prompt_that_differs_in_one_batch_is_not_invariant():
    first, second, changed = [{1: -0.5}], [{2: -0.25}], [{2: -0.250001}]
    assert is_invariant([first, second, first, first, second, changed], [2, 1, 3]) is True
    assert is_invariant([first, changed, first, first, second, changed], [2, 1, 3]) is False
    assert is_invariant([first, second], [2]) is None


def test_a_loss_is_called_one_and_stock_never_sees_the_users_book(bench):
    book = bench.site.folder / "book.json"
    book.write_bytes(dump_book(Book(), H100))
    done = bench.run("--profile", step_us={"tilebook": 1250}, variables={"TILEBOOK_BOOK": "book.json"})
    assert done.returncode == 0, done.err
    rows = [" ".join(line.split()) for line in done.out.splitlines()]
    assert "step, batch 1 1,001 us 1,251 us 999 799 0.80x slower" in rows
    assert "prefill, 4 x 1024 41.0 ms 41.0 ms 100,000 100,000 1.00x even" in rows
    assert "300.0 1 gemm" in rows
    assert "the same token in 100.0% of 72 steps; top log-probabilities differ by 0.0200" in done.out
    assert {side: line.get("TILEBOOK_BOOK") for side, line in bench.starts().items()} == {
        "stock": None,
        "tilebook": str(book),
    }


@pytest.mark.parametrize(("switch", "space"), [("0", "full"), ("1", "invariant")])
def test_tuning_first_gives_the_plugin_a_book_of_the_raced_sizes(bench, switch, space):
    flags = "--tune", "--book=tuned.json", "--tp=2", "--prefill=2x16", "--rounds=1"
    bench.report(*flags, variables={"VLLM_BATCH_INVARIANT": switch})
    book = parse_book(Path(bench.starts()["tilebook"]["TILEBOOK_BOOK"]).read_bytes()).book
    down = [problem.m for problem, _ in book if (problem.op, problem.n, problem.k) == ("gemm", 1024, 1024)]
    assert down == [1, 8, 32]
    assert book.forms("gemm") == [("fp8", space)]


@pytest.mark.parametrize(("room", "turns"), [(1, ["stock", "tilebook"]), (2, ["stock", "tilebook"] * 2)])
def test_engines_that_do_not_fit_together_wait_and_the_yardstick_first(bench, room, turns):
    report = bench.report("--yardstick", room=room)
    assert (report["side_by_side"], report["decode"][0]["ratio"]) == (room == 2, pytest.approx(1))
    assert report["yardstick"]["mean_difference"] == pytest.approx(0.03)
    timed = [line["side"] for line in bench.journal("run") if line["run"] == [1, 128, 80]]
    assert [side for side, _ in itertools.groupby(timed)] == turns
    bench.assert_all_ended()


def test_what_spoils_a_figure_is_said_and_the_rest_is_kept(bench):
    done = bench.run(
        "--json", "--yardstick", cache=4, no_profiler=True, fault={"tilebook": "silent", "yardstick": "die"}
    )
    report = json.loads(done.out)
    assert (report["prefill"]["gpu"]["ratio"], report["yardstick"]) == (None, None)
    assert report["decode"][0]["ratio"] == pytest.approx(1)
    for words in "no yardstick", "CUPTI is not allowed", "plug-in logged nothing", "batch 8 are not those of one step":
        assert words in " ".join(report["warnings"])
        assert words in done.err
    assert "batch 1 " not in done.err


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ({"fault": {"tilebook": "raise", "stock": "hang"}}, "tilebook engine failed: ValueError: no kernel for this"),
        ({"fault": {"tilebook": "hang", "stock": "die"}}, "stock engine failed: its process was ended by SIGSEGV"),
        ({"room": 0}, "stock engine failed: RuntimeError: CUDA out of memory"),
    ],
)
def test_a_failed_engine_ends_the_race_at_once_and_leaves_its_log(bench, script, cause):
    done = bench.run(**script)
    assert (done.returncode, done.out) == (1, "")
    last = done.err.splitlines()[-1]
    assert last.startswith(f"tilebook: the {cause}")
    assert Path(last.rpartition("(see ")[2].rstrip(")")).exists()
    bench.assert_all_ended()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_engine_and_no_compiler_outlives_the_command(bench, number):
    process = bench.start(fault={"stock": "hang"})
    wait_for(lambda: len(bench.starts()) == 2)
    assert process.stop(number) in (130, -signal.SIGKILL)
    assert "Traceback" not in process.err
    bench.assert_all_ended()


def test_no_time_is_taken_while_another_race_starts_its_engines(bench):
    with (bench.site.folder / "tilebook-GPU-fake-0.race").open("w") as other:
        fcntl.flock(other, fcntl.LOCK_SH)
        process = bench.start()
        process.wait_to_say("Waiting for another race")
        assert len(bench.starts()) == 2
        assert "Round" not in process.err
    assert process.wait(60) == 0


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["--batch=0"], {}, "batch: must be numbers from 1"),
        (["--prefill=1024"], {}, "prefill: must be prompts and their tokens"),
        (["--engine=enforce_eager=False"], {}, "engine: the value of enforce_eager is not valid JSON"),
        (["--engine=tensor_parallel_size=2"], {}, "engine: tensor_parallel_size cannot change"),
        (["--engine=load_format=auto"], {}, "engine: load_format cannot change"),
        (["--serve", "--engine=port=8000"], {}, "engine: port cannot change"),
        (["--serve", "--yardstick"], {}, "yardstick: is for timing single steps"),
        (["--serve", "--steps=9"], {}, "steps: is for timing single steps"),
        (["--load=1,1,8,8"], {}, "load: needs --serve"),
        (["--serve", "--load=16x48"], {}, "load: must be users, requests, tokens in and out"),
        (["--serve", "--load=4,2,8,8"], {}, "load: must have a request for each user"),
        (["--serve", "--load=1,1,8,1"], {}, "load: must have at least 4 tokens out"),
        (["--serve", "--load=1,99999,9999,8"], {}, "load: must have at most 16,777,216 tokens"),
        (["--serve", "--load=1,1,999,8", "--set=max_position_embeddings=512"], {}, "and the model has 512"),
        (["--text=small.json"], {}, "text: needs --real-weights"),
        (["--real-weights", "--tp=2"], {}, "tp: changes the model"),
        (["--real-weights", "--set=a=1"], {}, "set: changes the model"),
        (["--real-weights", "--text=none.txt"], {}, "text: cannot read none.txt"),
        (["--real-weights"], {}, "model: must be a checkpoint's folder"),
        (["--book=small.json"], {}, "book: is not a Tilebook book"),
        (["--book=l40s.json"], {}, "is for NVIDIA L40S"),
        ([], {"gpus": 0}, "this machine has no NVIDIA GPU"),
        ([], {"variables": {"FAKE_GPU": "NVIDIA L40S", "FAKE_ARCH": "89"}}, "the plug-in needs a Hopper GPU"),
    ],
)
def test_what_can_be_known_is_refused_before_an_engine_starts(bench, arguments, options, message):
    (bench.site.folder / "l40s.json").write_bytes(dump_book(Book(), gpu_named("l40s")))
    done = bench.run(*arguments, **options)
    assert (done.returncode, done.err.count("\n"), bench.starts()) == (1, 1, {})
    assert message in done.err


@pytest.mark.parametrize(("name", "title"), [("vllm", "vLLM"), ("sglang", "SGLang")])
def test_without_the_engine_it_says_so(bench, name, title):
    if importlib.util.find_spec(name):
        pytest.skip("it is installed")
    done = bench.site.run("bench", name, bench.model, gpus=1)
    assert (done.returncode, done.err.partition(";")[0]) == (1, f"tilebook: {title} is not installed beside Tilebook")


@pytest.mark.parametrize("flag", ["--tp=2", "--profile", "--engine=tp_size=2", "--engine=model_path=other"])
def test_what_a_race_in_sglang_cannot_do_is_refused(bench, flag):
    done = bench.site.run("bench", "sglang", bench.model, flag, gpus=1)
    assert done.returncode == 1
    assert ("cannot change" if "engine" in flag else "works only with `bench vllm`") in done.err


def test_sglangs_switches_are_undone_by_leaving_them_out():
    extras = {"disable_radix_cache": False, "other": False}
    arguments = SGLANG.arguments(Traffic(DEFAULT_LOADS, rounds=1), DENSE, extras, seeded=True, tp=1)
    assert arguments.keys() & extras.keys() == {"other"}
