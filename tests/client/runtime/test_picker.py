import torch

from support.routed import ROUTED
from tilebook.client.runtime import picker, session
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.ops import OPS, space_of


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
