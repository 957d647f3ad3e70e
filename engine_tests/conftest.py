"""Runs our kernels in Triton's interpreter, on a book file, as an operator would switch them on."""

import gc
import logging
import os

import pytest

os.environ.update(TRITON_INTERPRET="1", CUDA_VISIBLE_DEVICES="", HF_HUB_OFFLINE="1")
for name in [name for name in os.environ if name.startswith(("TILEBOOK_", "DEEP_GEMM_"))]:
    del os.environ[name]

gc.set_threshold(100_000)  # an engine leaves millions of objects for each collection to walk

import torch  # noqa: E402

from support import interpreter  # noqa: E402
from tilebook.client.ops import experts  # noqa: E402
from tilebook.client.runtime import picker, session  # noqa: E402
from tilebook.kernels.experts.operands import check_operands  # noqa: E402
from tilebook.kernels.experts.reference import experts_reference  # noqa: E402
from tilebook.kernels.gpus import H100  # noqa: E402
from tilebook.kernels.rows.quantize_reference import dequantize_activations, dequantize_weights  # noqa: E402
from tilebook.tuner.books.book import Book  # noqa: E402
from tilebook.tuner.books.bookfile import dump_book, id_of  # noqa: E402

interpreter.speed_up()


def pytest_collection_finish():
    gc.freeze()  # a collection in a fork would copy all their pages


def pytest_collection_modifyitems(items):
    """Whole models in the interpreter take longest. At the end of a run, they would leave the other cores idle."""
    items.sort(key=lambda item: item.path.stem != "test_vllm_fusion")


@pytest.fixture(autouse=True)
def book_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # in the checkout, a child process would take our `kernels` for Hugging Face's
    torch.manual_seed(0)
    interpreter.prefer_large_tiles(monkeypatch)
    data = dump_book(Book(), H100)
    (tmp_path / "book.json").write_bytes(data)
    monkeypatch.setenv("TILEBOOK_BOOK", str(tmp_path / "book.json"))
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path))
    return id_of(data)


@pytest.fixture(autouse=True)
def hopper_experts(monkeypatch):
    """The reference stands in for the expert layers that have no Triton kernel."""

    def run(x, ids, weights, out, expert_map, total, layer, triton=experts._run):
        if not layer.needs_hopper:
            return triton(x, ids, weights, out, expert_map, total, layer)
        check_operands(x, ids, weights, **layer._asdict(), out=out, expert_map=expert_map)
        ids = ids if expert_map is None else expert_map[ids.long()].masked_fill(ids < 0, -1)
        return (torch.empty_like(x) if out is None else out).copy_(experts_reference(x, ids, weights, *layer))

    def prefers_alternative(shape, m, device, theirs=picker.prefers_alternative):
        """The books are asked about the Hopper kernels."""
        with monkeypatch.context() as patch:
            patch.setattr(session.current().kernel_set(device), "in_triton", not shape.op.startswith("experts"))
            return theirs(shape, m, device)

    monkeypatch.setattr(experts, "_run", run)
    monkeypatch.setattr(picker, "prefers_alternative", prefers_alternative)


@pytest.fixture
def said():
    """The plug-ins' log lines. vLLM's logger passes nothing on, so `caplog` would not see them."""
    lines, handler = [], logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    logging.getLogger("sglang").setLevel(logging.INFO)  # as its server does
    for engine in "vllm", "sglang":
        logging.getLogger(f"{engine}.tilebook").addHandler(handler)
    return lines


@pytest.fixture
def asked():
    """Gives the op, timing and SMs of every key that our kernels have been asked for."""
    return lambda: {(p.op, p.timing, p.num_sms) for p in (choice.problem for choice in session.active.choices.values())}


@pytest.fixture
def check_product():
    """Compares with fp32. Given fp8 activations and their scales, only the output's rounding is left."""

    def check(out, x, weight, weight_scales, bias=0):
        exact = isinstance(x, tuple)
        x = dequantize_activations(*x) if exact else x.float()
        expected = x @ dequantize_weights(weight, weight_scales.float()).T + bias
        assert (out.dtype, out.shape) == (torch.bfloat16, expected.shape)
        # fp8 activations cost 3%, and the interpreter misrounds some of them.
        assert (out - expected).norm() < (0.01 if exact else 0.12) * expected.norm()

    return check
