"""Configs that are read from stored fields."""

import pytest

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.hopper.config import HopperConfig


def test_equal_fields_give_one_object_and_are_still_checked():
    fields = HopperConfig(64, 128, 4).described()
    assert HopperConfig.from_fields(fields) is HopperConfig.from_fields(dict(fields))
    with pytest.raises(InputError, match="swap"):
        HopperConfig.from_fields(fields | {"swap": 0})
