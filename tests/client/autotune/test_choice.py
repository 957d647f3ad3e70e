"""Which config a user's kernel runs, and when it is timed."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import triton
from triton.runtime.autotuner import Autotuner

import tilebook
from support.users.autotuned import BLOCKS, Tuned, add
from tilebook.client.autotune import hook, library, local, nearest
from tilebook.client.engines import sglang, vllm
from tilebook.tuner.books.book import Book


def test_a_kernel_from_before_the_call_is_timed_once_and_gives_stock_tritons_output(hosts):
    stock, early = Tuned(), Tuned()
    stock()
    hosts.start("a")
    assert (early(), early.timed) == (32, list(BLOCKS))
    [result] = hosts.results("a")
    assert result.problem.op == "support.users.autotuned.add"
    assert result.problem.variant == "mode=0,n=100,out=torch.float64,x=torch.float32"
    assert (result.time_us, result.baseline_us, [trial.time_us for trial in result.trials]) == (1, 2, [1, 2, 2])
    for host, settings in ("a", {}), ("b", {"book": hosts.book("a")}):
        hosts.start(host, **settings)
        later = Tuned(fastest=64)
        assert (later(by_name=True), later.timed) == (32, [])
        assert torch.equal(later.out, stock.out), "reset_to_zero was done, as after timing"


@pytest.mark.parametrize("other", [{"n": 101}, {"dtype": torch.float16}, {"mode": 1}])
def test_another_key_is_timed(hosts, other):
    hosts.start("a")
    Tuned()()
    assert Tuned(fastest=64)(**other) == 64


def test_a_pinned_book_comes_before_what_a_rank_has_timed_itself(hosts):
    for host, fastest in ("a", 32), ("b", 64):
        hosts.start(host)
        Tuned(fastest)()
    hosts.start("b", book=hosts.book("a"))
    assert Tuned(64)() == 32


def test_the_book_of_use_is_followed(hosts):
    hosts.start("a")
    Tuned()()
    hosts.start("b")
    tilebook.use(hosts.book("a"), ops=[])
    assert Tuned(64)() == 32


@pytest.mark.parametrize("change", [{"BLOCK": 128}, {"BLOCK": 32.0}, {"num_warps": 8}, {"ir_override": "other.ptx"}])
def test_a_stored_config_that_is_not_the_kernels_own_is_never_run(hosts, change):
    hosts.start("a")
    Tuned()()
    hosts.start("b", book=hosts.book("a", **change), autotune="never")
    assert Tuned()() == 16
    hosts.start("b", book=hosts.book("a", **change))
    assert Tuned(64)() == 64


def test_pruning_hooks_and_heuristics_apply(hosts):
    hosts.start("a")
    Tuned()()
    calls = []
    pruned = Tuned(
        64,
        prune_configs_by={"early_config_prune": lambda configs, *_, **__: configs[::2]},
        post_hook=lambda arguments, exception: calls.append(arguments["BLOCK"]),
    )
    assert (pruned(), pruned.timed, calls) == (64, [16, 64], [16, 64])
    for fastest in 64, 16:
        wrapped = Tuned(fastest, kernel=triton.heuristics({"num_ctas": lambda _: 1})(add))
        wrapped.kernel = triton.heuristics({"mode": lambda arguments: arguments["n"] % 7})(wrapped.kernel)
        assert wrapped(by_name=True) == 64
    assert any("mode=2," in result.problem.variant for result in hosts.results("a"))


@pytest.mark.parametrize(
    "pruning",
    [
        lambda count: {"early_config_prune": lambda configs, *_, **__: configs[:count]},
        lambda count: {"perf_model": lambda BLOCK, **_: BLOCK, "top_k": count},
    ],
    ids=["early_config_prune", "top_k"],
)
@pytest.mark.parametrize("in_book", [False, True])
def test_a_winner_counts_only_among_the_configs_that_it_was_raced_against(hosts, pruning, in_book):
    def run(count):
        tuned = Tuned(64, blocks=(16, 32, 64, 128), prune_configs_by=pruning(count))
        return tuned(), tuned.timed

    hosts.start("a")
    assert run(2) == (16, [16, 32])
    hosts.start("b" if in_book else "a", book=hosts.book("a") if in_book else "")
    assert [run(2), run(3), run(4), run(3)] == [(16, []), (64, [16, 32, 64]), (64, [16, 32, 64, 128]), (64, [])]


def test_a_key_that_is_pruned_in_another_way_still_counts_as_nearest(hosts, caplog):
    pruning = {"early_config_prune": lambda configs, arguments, **_: configs[arguments["n"] > 100 :]}
    hosts.start("a")
    Tuned(64, prune_configs_by=pruning)(n=100)
    hosts.start("a", autotune="never")
    caplog.set_level(logging.INFO, "tilebook")
    assert Tuned(prune_configs_by=pruning)(n=101) == 64
    assert "the nearest config" in caplog.text


@pytest.mark.parametrize("in_book", [False, True])
def test_stored_keys_are_read_once_and_not_for_each_new_key(hosts, monkeypatch, in_book):
    hosts.start("a")
    Tuned(32)(n=100), Tuned(64)(n=1000)
    hosts.start("b" if in_book else "a", book=hosts.book("a") if in_book else "", autotune="never")
    tuned = Tuned()
    assert tuned(n=900) == 64
    for owner, name in (local, "of_kernel"), (Book, "shapes"), (nearest.Neighbours, "__init__"):
        monkeypatch.setattr(owner, name, lambda *_: pytest.fail("a scan of all keys"))
    assert [tuned(n=n) for n in (90, 310, 320)] == [32, 32, 64]


def test_a_capture_borrows_from_what_the_process_has_timed_since_the_last(hosts, monkeypatch):
    hosts.start("a")
    tuned, start = Tuned(64), hook.NewKey.__init__

    def note_capture(new, *call):
        start(new, *call)
        new.capturing = new.arguments["n"] % 2

    monkeypatch.setattr(hook.NewKey, "__init__", note_capture)
    assert [tuned(n=n) for n in (101, 102, 103)] == [16, 64, 64]


def test_never_takes_the_nearest_key_then_a_stale_one_then_the_first_config(hosts, caplog):
    hosts.start("a")
    Tuned(32)(n=100), Tuned(64)(n=1000), Tuned(16)(n=700, dtype=torch.float16)
    hosts.start("b", book=hosts.book("a"), autotune="never")
    caplog.set_level(logging.INFO, "tilebook")
    same, edited, other = Tuned(), Tuned(blocks=(128, *BLOCKS)), Tuned(blocks=(256, 512))
    assert [same(n=100), same(n=150), same(n=700), edited(n=1000), other()] == [32, 32, 64, 64, 256]
    assert [message.split()[-2] for message in caplog.messages] == ["nearest", "nearest", "stale", "first"]
    assert (same.timed, edited.timed, other.timed, hosts.results("b")) == ([], [], [], [])
    assert sum(library.current().misses.counts().values()) == 4


def test_a_capture_times_nothing_and_the_next_plain_call_does(hosts, monkeypatch):
    hosts.start("a")
    tuned, start = Tuned(), hook.NewKey.__init__
    with monkeypatch.context() as patch:
        patch.setattr(hook.NewKey, "__init__", lambda new, *call: start(new, *call) or setattr(new, "capturing", True))
        assert (tuned(), tuned(), tuned.timed) == (16, 16, [])
    assert (tuned(), tuned.timed, library.current().misses.counts()) == (32, list(BLOCKS), {})


@pytest.mark.parametrize("time_ms", [0, 3, (2.0, 1.0, 4.0), float("inf")])
def test_a_do_bench_may_answer_in_any_form_that_triton_takes(hosts, warnings, time_ms):
    hosts.start("a")
    assert Tuned(do_bench=lambda call, quantiles: time_ms)() == 16
    assert (len(hosts.results("a")), warnings()) == (time_ms != float("inf"), [])


def test_the_kernels_own_error_is_raised(hosts, warnings):
    hosts.start("a")
    with pytest.raises(ZeroDivisionError):
        Tuned(do_bench=lambda call, quantiles: 1 / 0)()
    assert warnings() == []


def test_a_damaged_cache_or_a_missing_book_stops_nothing(hosts, warnings, tmp_path):
    hosts.start("a")
    Tuned()()
    next(tmp_path.glob("a/autotune/*/*")).write_text('{"trials": 1')
    hosts.start("a", book=tmp_path / "absent.json")
    assert (Tuned(64)(), Tuned(64)(n=5)) == (64, 64)
    assert ["absent.json" in message for message in warnings()] == [True]


def test_a_name_over_the_limit_runs_unshared(hosts, warnings, monkeypatch):
    monkeypatch.setattr(add.fn, "__qualname__", "long" * 70)
    hosts.start("a")
    assert (Tuned()(), Tuned(64)(), hosts.results("a")) == (32, 64, [])
    hosts.start("a", autotune="never")
    assert Tuned()() == 16
    assert ["1 to 256 letters" in message for message in warnings()] == [True]


@pytest.mark.parametrize("change", [{"run": lambda self, *_, **__: None}, {"__init__": lambda self: None}])
def test_a_changed_autotuner_is_left_alone_after_one_warning(hosts, warnings, monkeypatch, change):
    before = Autotuner.check_disk_cache
    with monkeypatch.context() as patch:
        patch.setattr(Autotuner, *change.popitem())
        hosts.start("a")
        tilebook.share_autotune()
    assert (Tuned()(), hosts.results("a"), len(warnings()), Autotuner.check_disk_cache) == (32, [], 1, before)


@pytest.mark.parametrize("engine", [sglang, vllm])
@pytest.mark.parametrize(("skip", "mode", "block"), [("", "", 32), ("fuse,autotune", "", 64), ("", "misspelt", 64)])
def test_a_plug_in_turns_it_on_even_where_it_steps_aside(hosts, monkeypatch, engine, skip, mode, block):
    hosts.start("a")
    Tuned()()
    del Autotuner.cache_results
    for name, value in {"BOOK": hosts.book("a"), "SKIP": skip, "AUTOTUNE": mode}.items():
        monkeypatch.setenv(f"TILEBOOK_{name}", str(value))
    engine.register()
    assert Tuned(64)() == block


def test_a_misspelt_setting_is_refused(hosts):
    with pytest.raises(tilebook.InputError, match="TILEBOOK_AUTOTUNE: must be never"):
        hosts.start("a", autotune="no")


def test_threads_that_meet_new_keys_together_fetch_one_book(hosts, monkeypatch):
    hosts.start("a")
    for n in range(1, 5):
        Tuned()(n=n)
    hosts.start("b", book=hosts.book("a"))
    fetches, fetch, together = [], library.Library._fetch, threading.Barrier(4)
    monkeypatch.setattr(library.Library, "_fetch", lambda *call: fetches.append(1) or fetch(*call))

    def chosen(n):
        tuner = Tuned(64).kernel
        together.wait()
        tuner.run(torch.zeros(1), torch.zeros(1).double(), n, 0, grid=(1,), warmup=True)  # launches nothing
        return tuner.best_config.kwargs["BLOCK"]

    with ThreadPoolExecutor(4) as pool:
        assert (list(pool.map(chosen, range(1, 5))), fetches) == ([32] * 4, [1])


def test_a_call_under_torch_compile_uses_the_book(hosts, warnings, device):
    hosts.start("a")
    Tuned()()
    tuner = Tuned(64).kernel
    # A warm-up, since the tracer cannot follow Triton's interpreter into a launch.
    compiled = torch.compile(lambda x: tuner.run(x, x.double(), 100, 0, grid=(1,), warmup=True), backend="eager")
    compiled(torch.zeros(100, device=device))
    assert (tuner.best_config.kwargs, warnings()) == ({"BLOCK": 32}, [])
