import inspect
import json

import pytest

from support.routed import ROUTED
from tilebook import InputError
from tilebook.kernels.gpus import H100
from tilebook.tuner.books import keys
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book, parse_book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.ops import OPS, space_of


@pytest.fixture(autouse=True)
def with_routed(monkeypatch):
    monkeypatch.setitem(OPS, ROUTED.name, ROUTED)


def routed(variant, m=16, groups=8, op="routed"):
    return keys.make_problem(m, 256, 512, groups, op=op, gpu="h100", variant=variant)


def book_of(problem, revision=None):
    book, space = Book(), space_of(problem)
    book.add(problem, Entry(revision or space.revision, space.baseline(problem).fields(), 10.0, None))
    return book


def test_what_spells_out_the_key_for_speed_follows_its_declaration():
    assert tuple(inspect.signature(keys.problem_maker).parameters) == keys.CHOICES
    problem = routed(ROUTED.any_variant, groups=1)
    assert keys.make_problem(**problem._asdict()) == problem == Problem(*problem)
    assert resolve(problem, []).to_json().items() >= problem._asdict().items()


@pytest.mark.parametrize("text", ["top_k=8,total=128", " total = 0128 , top_k=8,", "total=128"])
def test_a_variant_has_one_spelling(text):
    assert (routed(text).variant, routed(text).variant_values) == ("top_k=8,total=128", {"top_k": 8, "total": 128})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "needs total"),
        ("total", "name=value"),
        ("total=8,total=8", "twice"),
        ("total=8,topk=2", "not topk"),
        ("total=1e3", "whole number from 1 to 4,096"),
        ("total=8,top_k=0", "whole number from 1 to 64"),
        ("total=7", "at least groups"),
        ("," * 128, "128 pairs"),
    ],
)
def test_a_bad_variant_names_the_cause(text, words):
    with pytest.raises(InputError, match=f"variant: .*{words}"):
        routed(text)


def test_an_op_that_declares_none_takes_none():
    with pytest.raises(InputError, match="gemm_masked takes none"):
        routed("total=8", op="gemm_masked")


def test_nothing_is_borrowed_from_another_variant():
    books = [book_of(routed("total=128")), book_of(routed("total=128"), "old")]
    for sizes in ({"m": 15}, {"groups": 9}):
        assert resolve(routed("total=128", **sizes), books).source == "nearest"
    for sizes in ({}, {"m": 15}, {"groups": 9}):
        assert resolve(routed("total=64", **sizes), books).source == "predicted"


def test_a_book_with_a_variant_is_format_2_and_is_checked():
    data = dump_book(book := book_of(routed("total=128")), H100)
    assert (json.loads(data)["tilebook_book"], list(parse_book(data).book)) == (2, list(book))
    assert parse_book(data.replace(b"top_k=8,total=128", b"total=128, top_k=8")).id == parse_book(data).id
    for old, new, words in ((b"total=128", b"total=7", "at least groups"), (b'book": 2', b'book": 1', "exactly the")):
        with pytest.raises(InputError, match=words):
            parse_book(data.replace(old, new))


def test_a_variant_of_another_release_is_left_out():
    data = dump_book(book_of(routed("total=128"), "newer"), H100)
    assert parse_book(data.replace(b"total=128", b"total=128,zero=4")).left_out == 1


def test_a_variant_that_lacks_fields_names_them_all_and_none_that_has_a_default():
    with pytest.raises(InputError, match=r"needs top_k and total, as in top_k=N,total=N$"):
        routed(None, op="experts_mxfp4")
