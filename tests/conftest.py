import gc
import os
import signal

import pytest

from tilebook.kernels.runtime.devices import visible_devices
from tilebook.tuner.books import shipped

gc.set_threshold(100_000)  # torch and transformers leave millions of objects for each collection to walk

# A script's background job ignores SIGINT, and so would each process that a test sends Ctrl-C. None inherits a handler.
signal.signal(signal.SIGINT, signal.default_int_handler)

HAS_GPU = any(device.gpu.is_hopper for device in visible_devices())

# Tests must neither read nor write the settings, results or service of whoever runs them. The cubin cache is shared,
# since it is keyed by content and saves most of the time of a second run.
for name in [name for name in os.environ if name.startswith("TILEBOOK_") and name != "TILEBOOK_CACHE"]:
    del os.environ[name]
for name in "DEEP_GEMM_NUM_SM", "VLLM_BATCH_INVARIANT", "SGLANG_ENABLE_DETERMINISTIC_INFERENCE":
    os.environ.pop(name, None)
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined, so before any is imported
    from support import interpreter

    interpreter.speed_up()


def pytest_collection_modifyitems(items):
    """At the end of a run, a long test would leave the other cores idle."""
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs a Hopper GPU")


@pytest.fixture(scope="session")
def device():
    return "cuda" if HAS_GPU else "cpu"


@pytest.fixture
def shipped_folder(tmp_path, monkeypatch):
    """An empty one, in place of the package's own."""
    monkeypatch.setattr(shipped, "FOLDER", tmp_path / "shipped")
    shipped.FOLDER.mkdir()
    shipped.shipped_books.cache_clear()
    yield shipped.FOLDER
    shipped.shipped_books.cache_clear()


@pytest.fixture
def exact_rounding(monkeypatch):
    """The interpreter's conversions to bf16 and fp8 do not round to nearest as a GPU's do, so torch's stand in."""
    import torch
    from triton.runtime import interpreter

    convert = interpreter._convert_float
    types = {"bf16": (torch.bfloat16, torch.int16), "fp8e4nv": (torch.float8_e4m3fn, torch.uint8)}

    def rounded(values, source, target, mode):
        if source.name != "fp32" or target.name not in types:
            return convert(values, source, target, mode)
        narrow, bits = types[target.name]
        return torch.from_numpy(values.copy()).to(narrow).view(bits).numpy()

    monkeypatch.setattr(interpreter, "_convert_float", rounded)
