"""Reference data that lies beside the checkout, where there is any."""

from pathlib import Path

import pytest


def shared_file(name):
    path = Path(__file__).parents[3] / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not here")
    return path
