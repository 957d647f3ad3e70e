"""What an operator sees of a start, and can insist on: the log, `TILEBOOK_REQUIRE`, /metrics and `tilebook doctor`."""

# ruff: noqa: F811  # the fixtures are imported

import abc
import asyncio
import json
import pkgutil
from types import SimpleNamespace

import pytest
import vllm_models as models
from test_vllm import OURS, config, fp8, is_installed, kernel_of, load  # noqa: F401
from test_vllm_fusion import COMPILED, QWEN, configure, kernels, launched  # noqa: F401
from vllm_platform import NEED_A_GPU, H100OnCpu

# isort: split
import prometheus_client
import typer
from vllm import envs
from vllm.entrypoints.cli import serve  # noqa: F401  # as `vllm serve` does before it loads the plug-ins
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.layers.linear import ReplicatedLinear
from vllm.platforms.interface import DeviceCapability, PlatformEnum
from vllm.plugins import load_general_plugins
from vllm.v1.worker.worker_base import WorkerBase

import tilebook
from tilebook import InputError
from tilebook.cli.commands.doctor import doctor
from tilebook.client.engines.plugin import NotAtWorkError
from tilebook.client.engines.vllm import api
from tilebook.client.runtime import session
from tilebook.kernels.gpus import gpu_named
from tilebook.kernels.runtime import cuda_build

MOVES = {
    "linears": "vllm.model_executor.kernels.linear._POSSIBLE_FP8_KERNELS",
    "routing": "vllm.model_executor.layers.fused_moe.router.base_router.get_moe_padding_mask",
    "fusion": "vllm.compilation.backends.split_graph",
    "attention": "vllm.v1.attention.backends.flash_attn.FlashAttentionMetadata",
    "sm_cap": "vllm.v1.worker.ubatch_utils.SMControlContextManager",
    "metrics": f"{api.API_SERVER}.init_endpoint_plugins_state",
}
ASIDE = {
    "the GPU is not a Hopper": lambda patch: patch.setattr(H100OnCpu, "capability", DeviceCapability(8, 9)),
    "not NVIDIA's": lambda patch: patch.setattr(H100OnCpu, "_enum", PlatformEnum.ROCM),
    "NVRTC does not load": lambda patch: patch.setattr(cuda_build, "has_nvrtc", lambda: False),
    "CompilationMode has moved": lambda patch: patch.delattr("vllm.config.CompilationMode"),
}


def start(config):
    load_general_plugins()
    return load(config, linear=ReplicatedLinear(256, 128, quant_config=fp8()), router=ReplicatedLinear(252, 8))


def diagnosis(capsys):
    capsys.readouterr()
    with pytest.raises(typer.Exit) as ended:
        doctor(as_json=True)
    return ended.value.exit_code, json.loads(capsys.readouterr().out)


def metrics(config):
    """After the API server's last step, with this process as its one worker."""

    async def collective_rpc(method):
        worker = SimpleNamespace(parallel_config=config.parallel_config)
        return 2 * [json.loads(json.dumps(getattr(WorkerBase, method)(worker)))]  # two ranks of one stage

    server = pkgutil.resolve_name(api.API_SERVER)
    asyncio.run(server.init_endpoint_plugins_state(SimpleNamespace(collective_rpc=collective_rpc), object(), None))
    return prometheus_client.generate_latest().decode()


def test_a_rank_logs_one_line(config, said, book_id):
    start(config)
    assert said == [
        f"Tilebook {tilebook.__version__} runs 1 linear layer on NVIDIA H100 80GB HBM3 (132 SMs), with book {book_id} "
        "(file). Left to the engine: 1 (1 x k = 252 is not a multiple of 8)."
    ]


def test_a_compiled_model_logs_one_line_too_and_shows_its_layers_on_metrics(configure, said, book_id):
    from tilebook.client.engines.vllm import status

    config = configure(QWEN, **COMPILED)
    models.run(config, models.load(config), 2)
    assert len(said) == 1
    assert "runs 9 linear layers" in said[0]
    assert said[0].endswith("Left to the engine: 2 (2 x its back end is Impl, not FlashAttention).")
    fused = len(status.graphs()[0].taken)
    status._graphs.clear()  # as in a start from vLLM's compile cache, where the pass does not run
    lines = metrics(config).splitlines()
    assert f'tilebook_info{{book="{book_id}",version="{tilebook.__version__}"}} 1.0' in lines
    assert 'tilebook_layers{part="linears",state="taken"} 9.0' in lines
    assert f'tilebook_layers{{part="fusion",state="taken"}} {fused}.0' in lines
    assert 'tilebook_layers{part="fusion",state="left"} 0.0' in lines
    assert fused > 8


def test_it_is_off_without_a_setting(monkeypatch, said):
    monkeypatch.delenv("TILEBOOK_BOOK")
    load_general_plugins()
    assert not is_installed()
    assert not said


@pytest.mark.parametrize("reason", ASIDE)
def test_it_steps_aside_with_one_warning(config, monkeypatch, said, reason):
    ASIDE[reason](monkeypatch)
    monkeypatch.setattr(session, "gpu_of", lambda _: gpu_named("l40s"))  # which the pinned book does not suit
    load_general_plugins()
    load(config, norm=RMSNorm(128))
    assert len(said) == 1
    assert "Tilebook is disabled" in said[0]
    assert reason in said[0]
    assert not is_installed() or kernel_of(ReplicatedLinear(256, 128, quant_config=fp8())) != OURS


@pytest.mark.parametrize("reason", [None, *ASIDE])
def test_a_pinned_book_that_is_missing_stops_the_start_wherever_it_is(config, monkeypatch, reason):
    ASIDE.get(reason, id)(monkeypatch)
    monkeypatch.setenv("TILEBOOK_BOOK", "gone.json")
    with pytest.raises(InputError, match=r"gone\.json"):
        load_general_plugins(), load(config, norm=RMSNorm(128))


@pytest.mark.parametrize("reason", ASIDE)
def test_require_stops_a_start_in_which_it_steps_aside(config, monkeypatch, reason):
    ASIDE[reason](monkeypatch)
    monkeypatch.setenv("TILEBOOK_REQUIRE", "1")
    with pytest.raises(NotAtWorkError, match=reason):
        load_general_plugins(), load(config, norm=RMSNorm(128))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"REQUIRE": "1", "BOOK": ""}, "neither TILEBOOK_BOOK nor TILEBOOK_URL"),
        ({"REQUIRE": "linears,experts"}, "without Tilebook's experts: it takes no layer"),
        ({"REQUIRE": "fusion", "SKIP": "fusion"}, "TILEBOOK_SKIP names fusion"),
        ({"REQUIRE": "linear"}, "must be 1 or some of"),
    ],
)
def test_require_names_what_is_missing(config, monkeypatch, settings, cause):
    for name, value in settings.items():
        monkeypatch.setenv(f"TILEBOOK_{name}", value)
    with pytest.raises(tilebook.TilebookError, match=cause):
        start(config)


def test_require_wants_layers_of_the_model_but_not_of_its_draft(config, monkeypatch):
    monkeypatch.setenv("TILEBOOK_REQUIRE", "Linears, metrics")
    load_general_plugins()
    with pytest.raises(NotAtWorkError, match="1 x k = 252 is not"):
        load(config, linear=ReplicatedLinear(252, 128))
    assert kernel_of(start(config).linear) == OURS
    load(config, draft=ReplicatedLinear(252, 128))
    assert 'tilebook_layers{part="linears",state="left"} 2.0' in metrics(config)


def test_require_stops_a_server_whose_loader_went_past_the_plug_in(config, monkeypatch):
    monkeypatch.setenv("TILEBOOK_REQUIRE", "1")
    load_general_plugins()
    with pytest.raises(NotAtWorkError, match="does not see"):
        metrics(config)


def test_require_stops_a_server_whose_part_has_left_its_layers_in_the_warm_up(config, monkeypatch):
    from tilebook.client.engines.vllm import status

    monkeypatch.setenv("TILEBOOK_REQUIRE", "linears")
    start(config)
    status.leave("linears", "linear", "it was wrapped")
    with pytest.raises(NotAtWorkError, match="has left every layer"):
        metrics(config)


def test_require_stops_a_start_whose_graph_cannot_be_fused(configure, monkeypatch):
    monkeypatch.setenv("TILEBOOK_REQUIRE", "fusion")
    config = configure(QWEN, **COMPILED)
    model = models.load(config)
    monkeypatch.setattr("tilebook.client.engines.vllm.fusion.graph.nodes.tidy", None)
    with pytest.raises(Exception, match="TILEBOOK_REQUIRE is set, but"):
        models.run(config, model, 2)


@pytest.mark.parametrize("part", MOVES)
def test_a_part_fails_alone(config, monkeypatch, said, capsys, part):
    monkeypatch.delattr(MOVES[part])
    monkeypatch.setenv("VLLM_DISABLED_KERNELS", NEED_A_GPU)
    assert (kernel_of(start(config).linear) == OURS) == (part != "linears")
    assert [line.partition(":")[0] for line in said[:-1]] == [f"Tilebook has disabled its {part} part"]
    status, facts = diagnosis(capsys)
    failed = {name: reason for name, reason in facts["engines"]["vllm"]["parts"].items() if reason}
    assert (status, list(failed)) == (1, [part])
    assert MOVES[part].rpartition(".")[2] in failed[part]


def test_doctor_finds_a_new_abstract_method_and_a_new_parameter(monkeypatch, capsys):
    monkeypatch.setattr(api.TritonExperts, "new", abc.abstractmethod(lambda: None), raising=False)
    abc.update_abstractmethods(api.TritonExperts)
    monkeypatch.setattr(api.BlockKernel, "apply_block_scaled_mm", lambda self, A, B, As, Bs, out: None)
    parts = diagnosis(capsys)[1]["engines"]["vllm"]["parts"]
    assert "wants new of TilebookExperts" in parts["experts"]
    assert "takes (self,A,B,As,Bs,out)" in parts["linears"]


def test_doctor_is_content_with_a_supported_vllm(capsys, book_id):
    status, facts = diagnosis(capsys)
    assert (status, facts["version"]) == (0, tilebook.__version__)
    assert facts["engines"]["vllm"]["version"] in api.RELEASES
    assert set(facts["engines"]["vllm"]["parts"].values()) == {None}
    assert book_id in facts["book"]["found"]


def test_doctor_sees_that_vllm_would_not_load_the_plug_in(monkeypatch, capsys):
    monkeypatch.setenv("VLLM_PLUGINS", "another")
    status, facts = diagnosis(capsys)
    assert (status, facts["engines"]["vllm"]["parts"]["linears"]) == (1, "VLLM_PLUGINS does not name tilebook")


def test_parts_can_be_skipped(config, monkeypatch, said):
    monkeypatch.setenv("TILEBOOK_SKIP", "Linears, fusion,expert")
    monkeypatch.setenv("VLLM_DISABLED_KERNELS", NEED_A_GPU)
    assert kernel_of(start(config).linear) != OURS
    assert "ignores ['expert']" in said[0]
    assert "2 x TILEBOOK_SKIP names linears" in said[1]


def test_skipping_fusion_leaves_the_graph(configure, launched, monkeypatch):
    monkeypatch.setenv("TILEBOOK_SKIP", "fusion")
    config = configure(QWEN, **COMPILED)
    models.run(config, models.load(config), 2)
    assert set(kernels(launched).split()) == {"quantize"}


def test_the_compile_cache_tells_apart_stock_and_each_version_code_and_set_of_parts(config, monkeypatch, tmp_path):
    from tilebook.client.engines.vllm.start import _compile_key

    def key():
        _compile_key.cache_clear()
        return json.dumps(envs.compile_factors(), default=str)

    keys = [key()]
    load_general_plugins()
    keys.append(key())
    monkeypatch.setattr(tilebook.version, "__version__", "9.9.9")
    keys.append(key())
    monkeypatch.setenv("TILEBOOK_SKIP", "fusion")
    keys.append(key())
    monkeypatch.setattr(tilebook.version, "__file__", str(tmp_path / "__init__.py"))
    (tmp_path / "client").mkdir()
    for schema in "gemm(Tensor a)", "gemm(Tensor a, bool pdl)":
        (tmp_path / "client" / "custom_ops.py").write_text(schema)
        keys.append(key())
    assert len(set(keys)) == 6
    assert key() == keys[-1]
