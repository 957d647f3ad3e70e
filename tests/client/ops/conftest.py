import pytest

from support import interpreter
from tilebook.kernels.runtime import cuda_build


@pytest.fixture(autouse=True)
def large_tiles(monkeypatch):
    interpreter.prefer_large_tiles(monkeypatch)


@pytest.fixture(params=["triton", pytest.param("full", marks=pytest.mark.gpu)])
def space(request, monkeypatch, exact_rounding):
    """Each back end in turn, for calls in a fresh session. Without NVRTC, a Hopper GPU takes the Triton one."""
    if request.param == "triton":
        monkeypatch.setattr(cuda_build, "has_nvrtc", lambda: False)
    return request.param
