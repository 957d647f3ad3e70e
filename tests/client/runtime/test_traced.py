"""The calls on fake tensors, and in programs that `torch.export` has saved."""

import contextlib
import subprocess
import sys

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import tilebook
from tilebook.client.runtime import eager, session


class Block(torch.nn.Module):
    """A call of each module that defines ops."""

    def __init__(self, device):
        super().__init__()
        for name, shape in {"up": (128, 128), "gate_up": (1, 256, 128), "down": (1, 128, 128)}.items():
            values, scales = tilebook.quantize_weights(torch.randn(shape, device=device) / 8)
            self.register_buffer(name, values)
            self.register_buffer(f"{name}_scales", scales)

    def forward(self, x, ids, shares):
        values, scales = tilebook.quantize(tilebook.rms_norm(x))
        x = tilebook.fp8_gemm(values, scales, self.up, self.up_scales)
        x = tilebook.fp8_experts(x, ids, shares, self.gate_up, self.gate_up_scales, self.down, self.down_scales)
        return values, scales, tilebook.softmax(x)


def inputs_on(device):
    x = torch.randn(3, 128, device=device).bfloat16()
    return x, torch.zeros(3, 1, dtype=torch.int32, device=device), torch.ones(3, 1, device=device)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("in_mode", "faked"), [(True, True), (True, False), (False, True)])
def test_fake_calls_give_fake_outputs_and_launch_nothing(device, monkeypatch, in_mode, faked):
    block, inputs, mode = Block(device), inputs_on(device), FakeTensorMode(allow_non_fake_inputs=True)
    real = block(*inputs)
    shortcuts = session.active.shortcuts
    assert len(shortcuts) >= 4  # the Triton expert layer has none
    shortcuts.update({key: each._replace(launcher=pytest.fail) for key, each in shortcuts.items()})
    monkeypatch.setattr(eager, "_choose", lambda _: pytest.fail("a kernel was chosen"))
    inputs = [*map(mode.from_tensor, inputs)] if faked else inputs
    with mode if in_mode else contextlib.nullcontext():
        fake = block(*inputs)
    assert {type(each) for each in fake} == {FakeTensor}
    assert [(t.shape, t.stride(), t.dtype) for t in fake] == [(t.shape, t.stride(), t.dtype) for t in real]


def test_fake_calls_are_checked_and_never_dropped_from_a_graph(device):
    with FakeTensorMode(), pytest.raises(tilebook.InputError, match=r"^x: must be \[m, k\]"):
        tilebook.quantize(torch.empty(2, 100, device=device))
    with pytest.raises(tilebook.TilebookError, match="make_fx would leave this call out"):
        make_fx(lambda x: tilebook.rms_norm(x), tracing_mode="fake")(torch.ones(2, 8, device=device))


def test_a_saved_program_loads_in_a_new_process_after_use(device, tmp_path):
    block, inputs = Block(device), inputs_on(device)
    torch.export.save(torch.export.export(block, inputs), tmp_path / "block.pt2")
    torch.save((inputs, block(*inputs)[2]), tmp_path / "case.pt")
    script = """
import tilebook, torch
tilebook.use(ops=[])
inputs, expected = torch.load("case.pt")
torch.testing.assert_close(torch.export.load("block.pt2").module()(*inputs)[2], expected, atol=0.01, rtol=0.1)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
