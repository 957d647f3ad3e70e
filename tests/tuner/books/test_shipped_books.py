"""The books in the package. After a change to a kernel or a plan, `scripts/ship_books.py` makes them anew."""

import runpy

import pytest

from support.servers import TESTS
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gpus import H100, H200
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.books.shipped import before_shipped, shipped_around, shipped_books
from tilebook.tuner.ops import space_of

SCRIPT = runpy.run_path(str(TESTS.parent / "scripts" / "ship_books.py"))
MAX_CUBINS = 48  # every server compiles and loads them all

each_book = pytest.mark.parametrize("frozen", shipped_books(), ids=lambda frozen: frozen.gpu.name)


def test_the_h100_and_the_h200_have_one_each():
    assert [frozen.gpu for frozen in shipped_books()] == [H100, H200]


@each_book
def test_its_gpu_gets_its_own_results_among_all_the_books(frozen):
    books = before_shipped(Book())
    assert [problem for problem, entry in frozen.book if resolve(problem, books).time_us != entry.time_us] == []


@pytest.mark.parametrize(
    ("key", "source"),
    [
        ({"m": 16, "n": 2112, "k": 7168, "gpu": "h200"}, "measured"),
        ({"m": 16, "n": 7168, "op": "rmsnorm", "gpu": "h100"}, "measured"),
        ({"m": 8192, "n": 2112, "k": 7168, "gpu": "h100", "space": "invariant"}, "nearest"),
        ({"m": 16, "n": 4096, "k": 7168, "op": "gemm_masked", "groups": 33, "gpu": "h100"}, "nearest"),
        ({"m": 16, "n": 2112, "k": 640, "gpu": "h100"}, "predicted"),
    ],
)
def test_the_part_around_a_problem_answers_as_the_whole_books_do(key, source):
    problem = make_problem(**key)
    answer = resolve(problem, shipped_around(problem))
    assert answer == resolve(problem, before_shipped(Book()))
    assert answer.source == source


@each_book
def test_it_was_measured_with_these_kernels(frozen):
    assert not frozen.left_out
    assert {problem.op for problem, entry in frozen.book if entry.revision != space_of(problem).revision} == set()


@each_book
def test_it_answers_every_deployment_in_both_timings(frozen):
    problems = SCRIPT["planned"](frozen.gpu)
    assert {problem.timing for problem in problems} == {"chained", "plain"}
    assert [problem for problem in problems if resolve(problem, [frozen.book]).source != "measured"] == []


@each_book
@pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.op)
def test_it_names_few_cubins(frozen, kind):
    assert SCRIPT["cubins_by_op"](frozen.book)[kind.op] <= MAX_CUBINS
