"""Which of a book's entries answers a problem."""

import pytest

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.ops import space_of

# No pool has so few stages, so the cost model never names these.
FIRST, SECOND = HopperConfig(64, 16, 2), HopperConfig(64, 24, 2)
SPLIT = HopperConfig(64, 32, 2, split_k=4)


def problem(m=104, **fields):
    return make_problem(m, 4096, 7168, **{"gpu": "h100", "op": "gemm"} | fields)


def book_of(*entries):
    book = Book()
    for key, config, *revision in entries:
        book.add(key, Entry(revision[0] if revision else space_of(key).revision, config.described(), 12.5, 20.0))
    return book


def answer(key, *books):
    found = resolve(key, books)
    assert (found.time_us is not None) == (found.source == "measured")
    return found.source if found.source == "predicted" else (found.source, HopperConfig.from_fields(found.config))


@pytest.mark.parametrize(
    ("m", "expected"),
    [
        (104, ("measured", FIRST)),
        (97, ("nearest", FIRST)),
        (96, "predicted"),  # on the grid itself
        (105, "predicted"),  # rounds up, never down
        (8000, ("nearest", SECOND)),
        (100_000, ("nearest", SECOND)),  # past the grid's end
    ],
)
def test_m_borrows_from_the_grid_value_that_it_rounds_up_to(m, expected):
    assert answer(problem(m), book_of((problem(104), FIRST), (problem(8192), SECOND))) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"groups": 257}, ("nearest", FIRST)),
        ({"groups": 64}, "predicted"),
        ({"gpu": "h200"}, ("nearest", FIRST)),
        ({"gpu": "h100 pcie"}, "predicted"),  # 114 SMs make other waves
        ({"num_sms": 112}, "predicted"),
        ({"timing": "plain"}, "predicted"),
    ],
)
def test_only_a_near_group_count_or_a_sibling_gpu_lends_its_config(fields, expected):
    tuned = {"op": "gemm_masked", "groups": 256}
    assert answer(problem(16, **tuned | fields), book_of((problem(16, **tuned), FIRST))) == expected


def test_a_better_source_beats_an_earlier_book_and_the_earlier_book_wins_a_tie():
    own, shipped = book_of((problem(), FIRST, "older")), book_of((problem(), SECOND))
    assert answer(problem(), own) == ("stale", FIRST)
    assert answer(problem(), own, shipped) == ("measured", SECOND)
    assert answer(problem(), book_of((problem(), FIRST)), shipped) == ("measured", FIRST)


def test_the_earlier_book_lends_first_even_from_a_sibling_gpu():
    own, shipped = book_of((problem(gpu="h200"), FIRST)), book_of((problem(), SECOND))
    assert answer(problem(100), own, shipped) == ("nearest", FIRST)


def test_a_stale_config_that_is_no_longer_legal_gives_way_to_an_older_one():
    capped = problem(num_sms=3)
    assert answer(capped, book_of((capped, FIRST, "oldest"), (capped, SPLIT, "older"))) == ("stale", FIRST)
