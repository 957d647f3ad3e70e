"""The Triton expert layer under each size of tile, and its builds for other GPUs."""

from contextlib import closing

import pytest
from client.ops.expert_cases import assert_right, make_batch, make_layer

from tilebook import InputError
from tilebook.kernels.experts.launch import launch
from tilebook.kernels.experts.operands import check_operands
from tilebook.kernels.experts.portable.config import TritonExpertsConfig, gemm_builds, small_builds
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.runtime import cubins
from tilebook.tuner.measure.compiler import Compiler


@pytest.mark.parametrize(
    "config", [TritonExpertsConfig(*each) for each in [(16, 4, 4), (32, 3, 4), (64, 3, 8), (128, 2, 8)]], ids=str
)
def test_every_tile_gives_the_reference(device, exact_rounding, config):
    operands = check_operands(*make_batch(device, 150, experts=3, top_k=3, hidden=128), *make_layer(device, 2, 128))
    launch(config, operands, 3)
    assert_right(operands.out, *operands[:7])


def test_an_illegal_config_is_refused(device):
    with pytest.raises(InputError, match="block_m must be 16, 32, 64 or 128"):
        launch(TritonExpertsConfig(256, 2, 8), check_operands(*make_batch(device, 1), *make_layer(device)), 3)


def test_it_compiles_for_other_gpus_within_the_shared_memory_that_it_claims():
    small, large = TritonExpertsConfig(16, 4, 4), TritonExpertsConfig(64, 3, 8)
    cases = {"l40s": large, "b200": small, "rtx 5090": small}
    claims = {build: each.tile.smem_bytes for gpu, each in cases.items() for build in gemm_builds(each, gpu_named(gpu))}
    with closing(Compiler()) as compiler:
        for future in list(map(compiler.submit, [*claims, *small_builds(gpu_named("l40s"))])):
            assert future.result().compiler.startswith("Triton ")
    assert all(0 < cubins.fetch(build).smem_bytes <= claim for build, claim in claims.items())
