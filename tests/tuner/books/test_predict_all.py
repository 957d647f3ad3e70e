"""Predicting many problems at once is only a faster way to the same answers."""

import random

from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.resolve import predict_all, resolve


def test_answers_are_those_of_one_at_a_time():
    draw = random.Random(0)
    wanted = [(make_problem(5, 4096, op="rmsnorm"), None), (make_problem(5, 512, 512, space="classic"), "other")]
    for op, groups in [("gemm", 1), ("gemm", 1), ("gemm_masked", 8), ("gemm_contiguous", 256)] * 400:
        sizes = (unit * int(2 ** draw.uniform(0, octaves)) for unit, octaves in ((1, 20), (8, 14), (128, 9)))
        # A cap of 3 SMs rules out the favourites that have large clusters.
        target = {"num_sms": draw.choice((132, 3)), "timing": draw.choice(("chained", "plain"))}
        wanted.append((make_problem(*sizes, groups, op=op, **target), draw.choice((None, "other"))))
    assert predict_all(wanted) == [resolve(problem, [], revision) for problem, revision in wanted]
