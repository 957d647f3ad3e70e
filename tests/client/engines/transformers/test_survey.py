"""Which layers stay wide. The models here use names that mean nothing, so only what they do can tell."""

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn

from support.engines.models import make_model, sweep
from tilebook.client.engines.transformers import accelerate

ROUTER, READ = "a router keeps its precision", "the model reads its weight itself"


def project(x, layer):
    return F.linear(x, layer.weight)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(128, 128) for _ in range(3))


class Chooses(Block):
    def forward(self, x):
        x = x + self.a(x)
        return self.c(x) * self.b(x).float().sigmoid().topk(2).values.sum(-1, keepdim=True)


class ReadsInAFunction(Block):
    def forward(self, x):
        return self.c(project(self.a(x), self.b))


class CastsToItsType(Block):
    def forward(self, x):
        first, second, _ = self.children()
        return self.c(second(first(x).to(next(second.parameters()).dtype)))


class ReadsOnLongInputs(Block):
    def forward(self, x):
        x = self.a(x.to(self.a.weight.device)) / self.c.weight.shape[0]
        return self.c(self.long(x) if x.shape[1] > 4096 else self.b(x))

    def long(self, x):
        return x @ self.b.weight.T


class WantsOtherInputs(Block):
    def forward(self, x, y):
        return self.c(self.a(x) + y @ self.b.weight)


class MixesAll(nn.Module):
    def __init__(self):
        super().__init__()
        self.b, self.parts = nn.Linear(128, 8), nn.ModuleList(nn.Linear(128, 16) for _ in range(8))

    def forward(self, x):
        return torch.stack([part(x) for part in self.parts], -1) @ self.b(x).softmax(-1)[..., None]


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Chooses, ROUTER),
        (MixesAll, ROUTER),
        (ReadsInAFunction, READ),
        (CastsToItsType, READ),
        (ReadsOnLongInputs, READ),
        (WantsOtherInputs, READ),
    ],
)
def test_only_the_layer_at_fault_is_left(device, kind, reason):
    model = kind().to(device).bfloat16()
    assert accelerate(model, quantize=True).left == {"b": reason}
    assert model.b.weight.dtype == torch.bfloat16


def test_torchs_own_encoder_layer_runs_on_its_fused_path(device):
    model = nn.TransformerEncoderLayer(128, 2, 128, batch_first=True).to(device).bfloat16().eval()
    x = torch.randn(1, 4, 128, device=device).bfloat16()
    with torch.no_grad():
        expected, report = model(x), accelerate(model, quantize=True)
        torch.testing.assert_close(model(x), expected, atol=0.05, rtol=0.05)
    assert report.left["linear1"] == report.left["linear2"] == READ


def test_t5_runs(device):
    config = transformers.T5Config(vocab_size=64, d_model=128, d_ff=128, d_kv=64, num_heads=2, num_layers=1)
    model = transformers.T5ForConditionalGeneration(config).to(device).bfloat16().eval()
    inputs = dict.fromkeys(["input_ids", "decoder_input_ids"], torch.arange(4, device=device)[None])
    expected = model(**inputs).logits.float()
    with sweep.reference_kernels():
        report = accelerate(model, quantize=True)
        assert (model(**inputs).logits - expected).norm() < 0.1 * expected.norm()
    assert "_keep_in_fp32_modules" in report.left["encoder.block.0.layer.1.DenseReluDense.wo"]
    assert "encoder.block.0.layer.1.DenseReluDense.wi" in report.taken


def test_tied_layers_stay_tied(device):
    model = Block().to(device).bfloat16()
    model.b.weight = model.a.weight
    assert accelerate(model, quantize=True).left == dict.fromkeys("ab", "it shares its weight with another layer")
    assert model.b.weight is model.a.weight


def test_the_trial_run_leaves_no_trace(device):
    model, calls = make_model(device), []
    model.model.register_forward_hook(lambda *_: calls.append(1))
    random = torch.get_rng_state()
    accelerate(model, quantize=True)
    assert not calls
    assert torch.equal(torch.get_rng_state(), random)


@pytest.mark.parametrize(
    "model_type", ["longcat_flash", "deepseek_v32", "jamba", "granitemoe", "hrm_text", "bloom", "ergo"]
)
def test_a_sample_of_the_sweep(model_type):
    if model_type not in transformers.CONFIG_MAPPING:
        pytest.skip(f"this transformers has no {model_type}")
    report, errors = sweep.check(sweep.small_model(model_type))
    assert errors == {}
    assert "linear" in report.taken.values()
