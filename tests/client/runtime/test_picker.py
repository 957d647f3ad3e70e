from dataclasses import replace

import torch

from support.routed import ROUTED
from tilebook.client.runtime import picker, session
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.ops import OPS, invariance, space_of
from tilebook.tuner.ops.eligibility import OpShape


def test_each_variant_gets_its_own_config_and_counts_its_own_misses(monkeypatch):
    monkeypatch.setitem(OPS, ROUTED.name, ROUTED)

    def pick(variant):
        return picker.pick("routed", 16, 256, 512, 8, variant, dtype="fp8", device=torch.device("cpu"), chained=True)

    session.hold()
    untuned, book = pick("total=64"), Book()
    space = space_of(untuned.problem)
    tuned = next(config for config in space.ranked(untuned.problem, 4) if config != untuned.config)
    book.add(untuned.problem, Entry(space.revision, tuned.fields(), 10.0, None))
    session.hold(book)
    assert [pick(variant).config for variant in ("total=64", "total=32") * 2] == [tuned, untuned.config] * 2
    assert {problem.variant: count for problem, count in session.misses().items()} == {"top_k=8,total=32": 2}


def test_the_first_book_that_raced_the_alternative_decides_and_else_the_cost_model(monkeypatch):
    monkeypatch.setitem(OPS, ROUTED.name, replace(ROUTED, alternative="vllm"))
    shape, cpu = OpShape("routed", 256, 512, 8, "total=64"), torch.device("cpu")
    session.hold()
    untuned = picker.pick("routed", 16, 256, 512, 8, "total=64", dtype="fp8", device=cpu, chained=True)
    space = space_of(untuned.problem)
    monkeypatch.setattr(type(space), "expects_loss", lambda _, problem: problem.m > 64)

    def book(revision=space.revision, **verdicts):
        made = Book()
        for m, verdict in verdicts.items():
            made.add(untuned.problem._replace(m=int(m[1:])), Entry(revision, untuned.config.fields() | verdict, 1, 1))
        return made

    lost, won, not_raced = {"instead": "vllm"}, {"instead": ""}, {}
    own = book(m8=not_raced, m16=won, m128=won, m256=not_raced)
    session.hold(book("older", m32=lost, m512=won), own, book(m8=lost, m16=lost))
    left = [m for m in (0, 7, 8, 16, 32, 128, 256, 512, 1 << 30) if picker.prefers_alternative(shape, m, cpu)]
    assert left == [7, 8, 256, 512, 1 << 30]
    assert sorted(problem.m for problem in session.misses())[0] == 512

    monkeypatch.setenv(invariance.SWITCH, "1")
    session.hold(book(m8=lost))
    assert not picker.prefers_alternative(shape, 8, cpu)


def test_near_counts_of_many_tokens_share_a_choice_unless_a_book_has_tuned_one_of_them(monkeypatch):
    monkeypatch.setitem(OPS, ROUTED.name, replace(ROUTED, alternative="vllm"))
    shape, cpu = OpShape("routed", 256, 512, 8, "total=64"), torch.device("cpu")

    def pick(m):
        return picker.pick("routed", m, 256, 512, 8, "total=64", dtype="fp8", device=cpu, chained=True)

    session.hold()
    assert pick(961) is pick(1000) is pick(1024) is not pick(1025)
    assert pick(449) is not pick(450)

    problem, book = pick(1024).problem, Book()
    space = space_of(problem)
    first, second = space.ranked(problem, 2)
    book.add(problem._replace(m=1000), Entry(space.revision, first.fields() | {"instead": "vllm"}, 1, 1))
    book.add(problem, Entry(space.revision, second.fields() | {"instead": ""}, 1, 1))
    session.hold(book)
    assert [pick(m).config for m in (1024, 1001, 1000, 900)] == [second, second, first, first]
    assert [m for m in (1024, 1001, 1000, 900, 901) if picker.prefers_alternative(shape, m, cpu)] == [1000, 900, 901]
