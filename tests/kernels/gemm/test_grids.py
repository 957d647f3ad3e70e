"""How many CTAs a GEMM asks for. The host works that out, so no kernel runs here."""

from types import SimpleNamespace

import pytest

from support.fakes import FAKE_H100
from support.gemms import TRITON_CONFIGS, case_id, deepest, hopper_cases, make_operands
from tilebook.kernels.errors import CudaError
from tilebook.kernels.gemm.hopper import launch as hopper
from tilebook.kernels.gemm.hopper.build import HopperBuild
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.gemm.portable import launch as portable
from tilebook.kernels.runtime import triton_launch

CAPS = 9, 77, 131


@pytest.fixture(scope="module")
def operands():
    """Of each kind, with more tiles than SMs under every config."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")  # lets CPU tensors through the checks, also where there is a GPU
        return {kind: make_operands(kind, 2560, 8192, 128, [1280, 1280], device="cpu") for kind in Kind}


@pytest.fixture
def hopper_ctas(monkeypatch):
    grids = []
    kernel = SimpleNamespace(max_clusters=lambda *_: 1000, bind=lambda grid, *_, **__: grids.append(grid))
    monkeypatch.setattr(hopper, "load", lambda *_: kernel)
    monkeypatch.setattr(hopper, "device_at", lambda _: FAKE_H100)
    monkeypatch.setattr(hopper, "dram_bytes_per_cycle", lambda _: 1700)
    monkeypatch.setattr(hopper, "stream_getter", lambda _: None)

    def ctas(config, operands, num_sms):
        hopper.bind(HopperBuild(operands.kind, config), config, operands, Launch(num_sms))
        x, y, z = grids.pop()
        return x * y * z

    return ctas


@pytest.mark.parametrize(("kind", "config"), hopper_cases(), ids=case_id)
def test_under_a_cap_hopper_takes_as_many_whole_clusters_as_fit(kind, config, operands, hopper_ctas):
    assert [hopper_ctas(config, operands[kind], cap) for cap in CAPS] == [cap - cap % config.cluster for cap in CAPS]


def test_the_devices_full_count_is_no_cap(operands, hopper_ctas):
    assert hopper_ctas(deepest(8, 64, swap=True, resident=3), operands[Kind.DENSE], 132) == 3 * 132


@pytest.mark.parametrize("choice", [{"multicast_operand": "a"}, {"split_k": 2}])
def test_a_device_without_room_for_a_cluster_is_named_as_the_cause(choice, operands, hopper_ctas):
    hopper.load().max_clusters = lambda *_: 0
    with pytest.raises(CudaError, match="needs clusters of 2 CTAs, and the driver has room for none"):
        hopper_ctas(deepest(64, 64, **choice), operands[Kind.DENSE], 132)


@pytest.mark.parametrize("kind", Kind, ids=case_id)
def test_under_a_cap_triton_has_a_program_for_each_sm(kind, operands, monkeypatch):
    grids = []
    monkeypatch.setattr(triton_launch, "run", lambda build, grid, *_: grids.append(grid))
    for cap in CAPS:
        portable.launch(TRITON_CONFIGS[0], operands[kind], Launch(cap))
    assert grids == [(cap, 1, 1) for cap in CAPS]
