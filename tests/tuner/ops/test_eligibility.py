import pytest

from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops.eligibility import Experts, Linear

EXPERTS = Experts(width=768, hidden=2048, groups=16, top_k=8, total=128)


@pytest.mark.parametrize("layer", [Linear(2112, 7168), EXPERTS, EXPERTS._replace(groups=129)])
def test_a_layer_that_is_taken_asks_for_keys_that_a_book_can_hold(layer):
    assert layer.fault() is None
    for family in layer.families():
        problem = make_problem(1, **family._asdict(), gpu="h100")
        assert tuple(getattr(problem, field) for field in family._fields) == family


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (Linear(256, 192), "k = 192"),
        (Linear(4, 128), "n = 4"),
        (Linear(256, 256, block=None), "blocks of 128x128"),
        (Linear(256, 256, dtype="fp16"), "fp16"),
        (EXPERTS._replace(block=[64, 64]), "blocks of 128x128"),
        (EXPERTS._replace(activation="gelu"), "gelu"),
        (EXPERTS._replace(biased=True), "biases"),
        (EXPERTS._replace(width=192), "width of 192"),
        (EXPERTS._replace(hidden=2880), "hidden size of 2880"),
        (EXPERTS._replace(groups=0), "0 of its experts"),
    ],
)
def test_a_layer_that_is_left_says_why(layer, cause):
    assert cause in layer.fault()
