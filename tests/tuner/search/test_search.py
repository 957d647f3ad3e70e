"""The real search and its real child process, over a fake GPU."""

import threading
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace

import pytest

from support.fakes import FAKE_H100, NoCompiler
from tilebook.kernels.errors import CompileError
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.results import Failure, Trial
from tilebook.tuner.measure.child import CannotStart, Child
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.search.candidates import MAX_CANDIDATES, candidates
from tilebook.tuner.search.consolidate import consolidate
from tilebook.tuner.search.heats import race_all
from tilebook.tuner.search.tuner import Interrupted, Tuner

PROBLEM = make_problem(16, 2112, 7168, gpu="h100")
SPACE = space_of(PROBLEM)
RANKED = SPACE.ranked(PROBLEM, 60)


def tune(script, problems=(PROBLEM,), book=None, compiler=None):
    timer = Child("support.faulty:FaultyTimer", script)
    with Tuner(FAKE_H100, timer, compiler or NoCompiler(), deadline_seconds=3) as tuner:
        return list(tuner.tune(problems, book or Book()))


def trial_of(result, config):
    return next(trial for trial in result.trials if trial.config == config.described())


def book_with(problem, config, revision=SPACE.revision):
    book = Book()
    book.add(problem, Entry(revision, config.described(), 1.0, None))
    return book


def test_the_fastest_wins_and_the_wave_rule_is_timed_beside_it():
    [result] = tune({RANKED[5]: 7, RANKED[2]: 8, SPACE.baseline(PROBLEM): 21})
    assert (result.config, result.time_us, result.baseline_us) == (RANKED[5].described(), 7, 21)
    assert [trial.time_us for trial in result.trials] == [7, 8, 21, *[100] * (MAX_CANDIDATES - 3)]


def test_a_crash_or_a_hang_costs_one_candidate():
    ways = ["segfault", "hang", "cuda error", "dies when timed", 9, 8]
    [result] = tune(dict(zip(RANKED, ways, strict=False)))
    assert [(trial_of(result, config).outcome, trial_of(result, config).reason) for config in RANKED[:4]] == [
        ("crashed", "its process was ended by SIGSEGV"),
        ("hung", "no answer within 3 s"),
        ("crashed", "CudaError: an illegal memory access was encountered"),
        ("crashed", "its process was ended with status 3"),
    ]
    assert result.config == RANKED[5].described()


def test_the_checks_go_on_after_one_that_raises_and_spares_the_timer():
    [result] = tune({RANKED[0]: 9, RANKED[1]: "does not load", RANKED[2]: "wrong", RANKED[3]: 8})
    assert [trial_of(result, each).outcome for each in RANKED[:4]] == ["timed", "compile_failed", "wrong", "timed"]
    assert result.config == RANKED[3].described()


@pytest.mark.parametrize("unit_us", [0.2, 2])  # short calls and long ones have heats of their own
def test_one_round_drops_those_far_behind_but_neither_the_baseline_nor_a_disturbed_rival(unit_us):
    rounds = {RANKED[0]: [10.3], RANKED[1]: [10.5, 10], RANKED[2]: [20, 1], SPACE.baseline(PROBLEM): [30, 32]}
    [result] = tune({config: [unit_us * each for each in times] for config, times in rounds.items()})
    assert (result.config, result.time_us) == (RANKED[1].described(), pytest.approx(10 * unit_us))
    assert result.baseline_us == pytest.approx(31 * unit_us)
    assert trial_of(result, RANKED[2]) == Trial(RANKED[2].described(), "timed", 20 * unit_us)


def test_a_gpu_that_slows_down_does_not_hand_the_win_to_one_that_left_early():
    [result] = tune({RANKED[0]: [20, 24], RANKED[1]: [22, 26]})
    assert (result.config, result.time_us) == (RANKED[0].described(), 24)


def test_all_of_a_problems_races_take_one_message(monkeypatch):
    sent, send = [], Child.send
    monkeypatch.setattr(Child, "send", lambda child, method, calls: sent.append(method) or send(child, method, calls))
    [result] = tune({RANKED[0]: [10, 12, 12], RANKED[1]: [11, 11, 11]})
    assert (result.config, sent) == (RANKED[1].described(), ["check", race_all, "driver"])


def test_the_heats_go_on_after_a_candidate_dies_in_the_race():
    [result] = tune(
        {RANKED[0]: [10, 12, 12], RANKED[1]: [11, 11, 11], candidates(PROBLEM, Book())[0]: "dies when timed"}
    )
    assert (result.config, result.time_us, result.baseline_us) == (RANKED[1].described(), 11, None)


def test_replies_that_nobody_waited_for_are_not_taken_for_later_ones():
    with closing(Child("builtins:str", "abc")) as child:
        child.send("find", [("a",), ("b",)])
        assert child.receive(60) == 0
        assert child.call("find", "c", seconds=60) == 2


def test_a_wrong_candidate_never_wins():
    [result] = tune({RANKED[0]: 9, RANKED[1]: "wrong"})
    assert result.config == RANKED[0].described()
    assert trial_of(result, RANKED[1]) == Trial(RANKED[1].described(), "wrong", reason="half of the elements differ")


def test_a_candidate_that_does_not_compile_is_recorded():
    class Fussy(NoCompiler):
        def submit(self, build):
            if build.config != RANKED[0].compiled:
                return super().submit(build)
            future = Future()
            future.set_exception(CompileError("out of registers"))
            return future

    other = next(config for config in RANKED if config.compiled != RANKED[0].compiled)
    [result] = tune({RANKED[0]: 1, other: 2}, compiler=Fussy())
    assert (trial_of(result, RANKED[0]).outcome, result.time_us) == ("compile_failed", 2)


def test_a_problem_that_cannot_be_tuned_fails_alone_and_stores_nothing():
    huge, book = PROBLEM._replace(n=200_000), Book()
    all_wrong = dict.fromkeys(candidates(PROBLEM, book), "wrong")
    problems = [huge, PROBLEM, PROBLEM._replace(gpu="NVIDIA H200"), PROBLEM._replace(m=4096)]
    outcomes = tune(all_wrong, problems, book)
    assert [outcome.reason for outcome in outcomes if isinstance(outcome, Failure)] == [
        "too big for the GPU",
        "no candidate worked; the first: half of the elements differ",
        "it is for NVIDIA H200, and this GPU is NVIDIA H100 80GB HBM3",
    ]
    assert [problem for problem, _ in book] == problems[3:]


@pytest.mark.parametrize(("incumbent_us", "stays"), [(10.03, True), (10.3, False)])
def test_within_noise_the_incumbent_stays(incumbent_us, stays):
    [result] = tune({RANKED[0]: 10, RANKED[-1]: incumbent_us}, book=book_with(PROBLEM, RANKED[-1], "older"))
    assert result.config == RANKED[-1 if stays else 0].described()


def test_the_winner_at_a_neighbouring_m_is_tried():
    assert RANKED[-1] in candidates(PROBLEM, book_with(PROBLEM._replace(m=24), RANKED[-1]))
    assert RANKED[-1] not in candidates(PROBLEM, book_with(PROBLEM._replace(m=4096), RANKED[-1]))


def test_an_interrupt_ends_a_call_in_progress_and_leaves_the_tuner_usable():
    with Tuner(FAKE_H100, Child("support.faulty:FaultyTimer", {RANKED[0]: "hang"}), NoCompiler()) as tuner:
        threading.Timer(1, tuner.interrupt).start()
        with pytest.raises(Interrupted):
            list(tuner.tune([PROBLEM], Book()))
        [result] = tuner.tune([PROBLEM._replace(m=4096)], Book())
    assert result.time_us == 100


def test_a_timer_that_cannot_start_blames_no_candidate():
    with (
        Tuner(FAKE_H100, Child("no_such_module:Timer"), NoCompiler()) as tuner,
        pytest.raises(CannotStart, match="no_such"),
    ):
        list(tuner.tune([PROBLEM], Book()))


@pytest.fixture
def with_alternative(monkeypatch):
    monkeypatch.setitem(OPS, "gemm", replace(OPS["gemm"], alternative="vllm"))


@pytest.mark.parametrize(("alternative_us", "instead", "slower"), [(6, "vllm", "vllm"), (7.5, "", "vllm"), (9, "", "")])
def test_a_config_names_the_alternative_that_beat_it(with_alternative, alternative_us, instead, slower):
    [result] = tune({RANKED[5]: 7, RANKED[2]: 8, "alternative": alternative_us})
    assert (result.config, result.time_us) == (RANKED[5].described() | {"instead": instead}, 7)
    assert [trial.config for trial in result.trials[:2]] == [result.config, RANKED[2].described() | {"instead": slower}]
    assert result.trials[-1] == Trial({"instead": "vllm"}, "timed", alternative_us, 0)
    assert not consolidate([result])


def test_an_alternative_that_is_absent_or_broken_leaves_the_choice_open(with_alternative):
    [absent] = tune({RANKED[5]: 7})
    first, second = tune({RANKED[5]: 7, "alternative": "cannot be imported"}, [PROBLEM, PROBLEM._replace(m=15)])
    assert absent.config == first.config == RANKED[5].described()
    assert first.trials[-1] == Trial({"instead": "vllm"}, "crashed", reason="ImportError: no module named humming")
    assert not any(trial.is_alternative for trial in (*absent.trials, *second.trials))
