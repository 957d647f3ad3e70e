import csv

import pytest

from support.shared import shared_file
from tilebook.kernels.errors import InputError
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.ops import space_of

FIELDS = ("block_m", "block_n", "stages", "multicast", "smem_bytes")


def waves(problem):
    answer = resolve(problem, [], policy="waves")
    assert (answer.source, answer.time_us) == ("predicted", None)
    return tuple(answer.config[field] for field in FIELDS)


def test_the_rule_gives_the_reference_outputs_and_both_hopper_spaces_can_run_them():
    with shared_file("data/wave-rule.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        sizes = [int(row[field]) for field in ("m", "n", "k", "groups")]
        for space in "full", "classic":
            problem = make_problem(*sizes, op=row["op"], num_sms=int(row["num_sms"]), gpu="h100", space=space)
            assert waves(problem) == tuple(int(row[field]) for field in FIELDS), row
            assert space_of(problem).fault(space_of(problem).baseline(problem), problem) is None, row


def test_the_rule_on_cases_that_are_easy_to_follow():
    # 128 tiles of 128x32 are the fullest single wave, and 8 stages take 8192 + 8 * 21008 + 224 bytes.
    assert waves(make_problem(128, 4096, 7168, gpu="h100")) == (128, 32, 8, 1, 176480)
    # 1024 tiles of 128x128 take 8 waves, and any narrower tile more. Six stages would take 232,768 bytes.
    assert waves(make_problem(4096, 4096, 7168, gpu="h100")) == (128, 128, 5, 2, 199472)
    assert waves(make_problem(4096, 4096, 7168, gpu="h100", num_sms=131))[3] == 1


def test_a_gpu_that_the_rules_tile_does_not_fit_is_told_so():
    with pytest.raises(InputError, match="does not fit the shared memory of NVIDIA L40S"):
        waves(make_problem(4096, 4096, 7168, gpu="l40s"))
