"""Real compiles, which need no GPU, and the cache that keeps them."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.gemms import HOPPER_CONFIGS, assert_compiles_cleanly, case_id, hopper_cases
from tilebook.kernels.errors import CompileError, InputError
from tilebook.kernels.gemm.hopper.build import FOLDER, HopperBuild
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.portable.config import TritonConfig, triton_build
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.runtime import cubins, cuda_build
from tilebook.kernels.runtime.cuda_build import CudaBuild
from tilebook.kernels.runtime.triton_build import _empty_triton_cache
from tilebook.tuner.measure.compiler import Compiler

SMALL = HopperBuild(Kind.DENSE, HopperConfig(64, 16, 2))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path))
    return tmp_path / "cubins"


def compiled_cases():
    """Each takes seconds, so the configs take the kinds in turn. With a GPU, other tests compile the rest anyway."""
    cases = []
    for at, config in enumerate(HOPPER_CONFIGS):
        kinds = [kind for kind, each in hopper_cases() if each == config]
        for kind in kinds:
            cases.append(pytest.param(kind, config, marks=() if kind is kinds[at % len(kinds)] else pytest.mark.gpu))
    return cases


@pytest.mark.parametrize(("kind", "config"), compiled_cases(), ids=case_id)
def test_every_kind_of_config_compiles_without_spills_or_serialised_multiplies(kind, config):
    assert_compiles_cleanly(HopperBuild(kind, config))


def test_the_configs_under_test_are_all_legal():
    assert [config.fault(Kind.DENSE, 132) for config in HOPPER_CONFIGS] == [None] * len(HOPPER_CONFIGS)


def test_configs_that_differ_only_in_the_kernels_arguments_share_a_build():
    def build(**fields):
        return HopperBuild(Kind.DENSE, HopperConfig(**{"block_m": 64, "block_n": 64, "stages": 4} | fields))

    assert build() == build(stages=9) == build(multicast_operand="b") == build(resident=2)
    assert build() != build(split_k=2) == build(split_k=4)
    assert build() != build(unroll=4)


def test_an_illegal_config_never_reaches_the_compiler():
    with pytest.raises(InputError, match="bytes of shared memory"):
        HopperBuild(Kind.DENSE, HopperConfig(256, 128, 9)).compile()


def test_a_compile_error_carries_the_compilers_words():
    with pytest.raises(CompileError, match='identifier "nonsense" is undefined'):
        cuda_build._compile("bad.cu", {"bad.cu": "__global__ void f() { nonsense; }"}, "sm_90a")


def test_the_triton_gemm_compiles_for_other_gpus_within_the_shared_memory_that_it_claims(cache):
    config, compiler = TritonConfig(64, 128, 3, 4), Compiler()
    gpus = [gpu_named(name) for name in ("l40s", "b200", "rtx 5090")]
    builds = [triton_build(kind, config, gpu) for kind, gpu in zip(Kind, gpus, strict=True)]
    names = [future.result().compiler for future in list(map(compiler.submit, builds))]
    compiler.close()
    assert all(name.startswith("Triton ") for name in names)
    assert all(0 < cubins.fetch(build).smem_bytes <= config.smem_bytes for build in builds)


@dataclass
class Counted:
    compiles: int = 0

    def identity(self):
        return "counted"

    def compile(self):
        self.compiles += 1
        return cubins.Cubin("name", 32, 0, "compiler", b"\n\0image\n")


def test_the_cache_compiles_once_and_again_if_its_file_is_cut_short(cache):
    build = Counted()
    assert cubins.fetch(build) == cubins.fetch(build)
    assert build.compiles == 1
    [file] = cache.iterdir()
    file.write_bytes(file.read_bytes()[:-3])
    assert cubins.fetch(build).image == b"\n\0image\n"
    assert build.compiles == 2


def test_a_cache_that_cannot_be_written_costs_only_a_warning(cache, caplog):
    cache.write_text("a file where the folder should be")
    assert cubins.fetch(Counted()).name == "name"
    assert "cannot write to" in caplog.text


def test_processes_fill_one_cache_at_once(cache, monkeypatch):
    script = "import pickle; from tilebook.kernels.runtime.cubins import fetch; "
    script += f"print(len(fetch(pickle.loads({pickle.dumps(SMALL)!r})).image))"
    processes = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(3)]
    sizes = {int(process.communicate()[0]) for process in processes}
    monkeypatch.delattr(CudaBuild, "compile")
    assert sizes == {len(cubins.fetch(SMALL).image)}
    assert len(list(cache.iterdir())) == 1


def test_nvrtcs_options_are_in_a_cubins_key(monkeypatch):
    before, options = SMALL.identity(), cuda_build._options
    monkeypatch.setattr(cuda_build, "_options", lambda architecture: [*options(architecture), "--use_fast_math"])
    assert SMALL.identity() != before


def test_a_cuda_kernel_may_include_another_kernels_files(tmp_path):
    (tmp_path / "lanes.cu").write_text(
        '#include "config.cuh"\nextern "C" __global__ void lanes(int* out) { *out = ptx::lane() + OFFSET; }'
    )

    @dataclass(frozen=True)
    class Lanes(CudaBuild):
        MAIN, FOLDERS, FUNCTION = tmp_path / "lanes.cu", (FOLDER,), "lanes"
        threads, smem_bytes = 32, 0
        offset: int

        def _header(self):
            return f'#include "ptx.cuh"\nconstexpr int OFFSET = {self.offset};'

    assert Lanes(1).compile().image != Lanes(2).compile().image
    assert Lanes(1).identity() != Lanes(2).identity()


def test_only_the_compiling_thread_leaves_tritons_own_cache(tmp_path, monkeypatch):
    from triton.runtime.cache import get_cache_manager

    def folder():
        return Path(get_cache_manager("00").cache_dir)

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    with _empty_triton_cache(), ThreadPoolExecutor() as engine:
        own, other = folder(), engine.submit(folder).result()
    assert other == folder() != own
    assert (other.parent, own.exists()) == (tmp_path, False)
