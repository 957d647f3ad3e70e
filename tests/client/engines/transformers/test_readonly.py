"""A write into an fp8 weight or its scales is an error that changes nothing."""

import copy
import io

import pytest
import torch
from accelerate.utils import set_module_tensor_to_device
from torch import nn

from support.engines.models import LAYER, make_model, sweep
from tilebook import InputError, accelerate

Q = f"{LAYER}.self_attn.q_proj"


@pytest.fixture(autouse=True)
def references():
    with sweep.reference_kernels():
        yield


@pytest.fixture
def model():
    accelerate(model := make_model("cpu", "qwen3_moe"), quantize=True)
    return model


def step(p, new, **options):
    p.requires_grad_().grad = new.to(p.dtype)
    torch.optim.SGD([p], lr=1, **options).step()


WRITES = {
    "p.copy_": lambda p, new: p.copy_(new),
    "p.data.copy_": lambda p, new: p.data.copy_(new),
    "a copy cast to its type": lambda p, new: p.data.copy_(new.to(p.dtype)),
    "a copy into a shard": lambda p, new: p.detach().chunk(2)[0].view(-1)[:1].copy_(new.view(-1)[:1]),
    "p.data =": lambda p, new: setattr(p, "data", new),
    "p.data = in its type": lambda p, new: setattr(p, "data", new.to(p.dtype)),
    "p[0] =": lambda p, new: p.__setitem__(0, new[0]),
    "*=": lambda p, new: p.data.__imul__(2),
    "zero_": lambda p, new: p.zero_(),
    "out=": lambda p, new: torch.mul(new, 2, out=p.data),
    "nn.init": lambda p, new: nn.init.constant_(p, 1),
    "aten": lambda p, new: torch.ops.aten.copy_.default(p, new),
    "foreach": lambda p, new: torch._foreach_copy_([p], [new]),
    "an optimizer": step,
    "a foreach optimizer": lambda p, new: step(p, new, foreach=True),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_is_refused(model, write):
    expected = sweep.logits(model)
    for name in f"{Q}.weight", f"{Q}.weight_scale_inv", f"{LAYER}.mlp.experts.down_proj":
        own = model.get_parameter(name)
        with pytest.raises(InputError, match="load_state_dict"):
            WRITES[write](own, torch.rand(own.shape).bfloat16())
    assert torch.equal(sweep.logits(model.requires_grad_(False)), expected)


def saved_and_loaded(value, **options):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


def reassigned(model):
    model.load_state_dict(copy.deepcopy(model.state_dict()), assign=True)
    return model


@pytest.mark.parametrize(
    "change",
    [
        copy.deepcopy,
        lambda m: saved_and_loaded(m, weights_only=False),
        nn.Module.half,
        reassigned,
        lambda m: m.to("meta"),
    ],
    ids=["copy", "pickle", "cast", "assign", "move"],
)
def test_every_way_to_the_weight_refuses(model, change):
    model = change(model)
    for own in model.get_submodule(Q).weight, model.state_dict()[f"{Q}.weight"]:
        with pytest.raises(InputError, match="cannot be written"):
            own.copy_(torch.randn(own.shape))


def test_a_parameter_from_before_the_call_refuses_too():
    model = make_model("cpu")
    held = model.get_parameter(f"{Q}.weight")
    accelerate(model, quantize=True)
    with pytest.raises(InputError, match="cannot be written"):
        held.data.copy_(torch.randn(held.shape))


def test_the_accelerate_library_cannot_write(model):
    with pytest.raises(InputError, match="cannot be written"):
        set_module_tensor_to_device(model, f"{Q}.weight", "cpu", value=torch.randn(256, 128))


def test_training_is_refused(model):
    with pytest.raises(InputError, match="no backward pass"):
        sweep.logits(model.requires_grad_())


def test_moves_and_copies_are_free(model):
    expected = sweep.logits(model)
    for own in model.parameters():
        own.data = own.data.clone()  # as a trainer moves them to the CPU and back
    for state in saved_and_loaded(model.state_dict(), weights_only=True), copy.deepcopy(model.state_dict()):
        assert {type(each) for each in state.values()} == {torch.Tensor}
    model.get_submodule(Q).weight.float().zero_()
    assert torch.equal(sweep.logits(model), expected)


def test_one_weight_is_loaded_in_place(model):
    """A captured CUDA graph holds the addresses."""
    layer, new, x = model.get_submodule(Q), torch.randn(256, 128).bfloat16(), torch.randn(2, 128).bfloat16()
    addresses = [each.data_ptr() for each in layer.parameters()]
    model.load_state_dict({f"{Q}.weight": new}, strict=False)
    assert (layer(x) - x @ new.T).norm() < 0.05 * (x @ new.T).norm()
    assert [each.data_ptr() for each in layer.parameters()] == addresses
