"""What the host hands the Hopper kernel. No kernel runs here."""

import struct
from types import SimpleNamespace

import pytest
import torch

from support.fakes import FAKE_H100
from support.gemms import deepest, make_rowwise
from tilebook.kernels.gemm.hopper import launch as hopper
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch

# Where `Arguments` of layout.cuh has these, and their types.
POINTERS, A_ROW_STRIDE, B_ROW_STRIDE = (512, "4Q"), (568, "q"), (588, "i")
K_BLOCKS, GATHER_SCALES, BIAS_BYTES = (612, "H"), (629, "B"), (632, "B")


@pytest.mark.parametrize(("per_row", "bias"), [(True, torch.bfloat16), (False, torch.float32), (True, None)])
def test_scales_bias_and_a_ragged_k_land_in_their_fields(per_row, bias, monkeypatch):
    sent = []

    def load(build, _):
        def bind(grid, pdl, head, *rest, **_):
            return lambda stream, *first: sent.append(struct.pack(f"={build.parameters[0]}", *first, *rest))

        return SimpleNamespace(bind=bind)

    monkeypatch.setenv("TRITON_INTERPRET", "1")  # lets CPU tensors through the checks, also where there is a GPU
    stand_ins = {"check_launch": None, "device_at": FAKE_H100, "dram_bytes_per_cycle": 1700, "tensor_map": bytes(128)}
    for name, value in (stand_ins | {"stream_getter": int}).items():
        monkeypatch.setattr(hopper, name, lambda *_, value=value: value)
    monkeypatch.setattr(hopper, "load", load)
    operands = make_rowwise(5, 72, 272, per_row, per_row, bias, device="cpu")
    launch(deepest(64, 64), operands, Launch(132))

    def field(offset, kind):
        return struct.unpack_from(f"={kind}", sent[0], offset)

    tensors = operands.a_scales, operands.b_scales, operands.out, operands.bias
    assert len(sent[0]) == 640
    assert field(*POINTERS) == tuple(0 if each is None else each.data_ptr() for each in tensors)
    assert field(*A_ROW_STRIDE) == field(*B_ROW_STRIDE) == (3 * per_row,)
    assert field(*K_BLOCKS) + field(*GATHER_SCALES) + field(*BIAS_BYTES) == (3, 0, bias.itemsize if bias else 0)
