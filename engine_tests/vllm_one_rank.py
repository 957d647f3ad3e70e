"""Compiles a small model as one rank of eight, with Inductor: vllm_one_rank.py FOLDER CONFIG_FIELDS

vLLM's fusion is limited to 4 tokens. It prints what runs in a step of 4 and in one of 5, and then in two calls
from a model that is not compiled.
"""

import contextlib
import json
import sys
import types
from collections import Counter
from pathlib import Path

import torch
import vllm_models as models
from vllm.compilation.passes import pass_manager
from vllm.compilation.passes.utility.fix_functionalization import FixFunctionalizationPass

from tilebook.client.runtime import session

ran, library = Counter(), torch.library.Library("_C", "FRAGMENT")


def define_norm(name, parameters):
    def run(*arguments):
        ran[name] += 1
        given = dict(zip((each.split()[1] for each in parameters.split(", ")), arguments, strict=True))
        x = given["input"].float() + given.get("residual", 0)
        out = torch.rms_norm(x, x.shape[-1:], given["weight"].float(), given["eps"]) / given.get("scale", 1)
        given.get("result", given["input"]).copy_(out)
        given.get("residual", x).copy_(x)

    library.define(f"{name}({parameters}) -> ()")
    library.impl(name, run, "CPU")


def scaled_mm(out, a, b, a_scales, b_scales, bias):
    out.copy_(a.float() @ b.float() * a_scales * b_scales.view(1, -1))


def stand_in_for_cuda():
    """The kernels of vLLM's library, and the passes that it imports only on CUDA."""
    quantizing = "Tensor weight, Tensor scale, float eps"
    define_norm("rms_norm", "Tensor! result, Tensor input, Tensor? weight, float eps")
    define_norm("fused_add_rms_norm", "Tensor! input, Tensor! residual, Tensor? weight, float eps")
    define_norm("rms_norm_static_fp8_quant", f"Tensor! result, Tensor input, {quantizing}")
    define_norm("fused_add_rms_norm_static_fp8_quant", f"Tensor! result, Tensor input, Tensor! residual, {quantizing}")
    library.define("cutlass_scaled_mm(Tensor! out, Tensor a, Tensor b, Tensor a_s, Tensor b_s, Tensor? bias) -> ()")
    library.impl("cutlass_scaled_mm", scaled_mm, "CPU")
    only_named = (
        "dynamic_scaled_fp8_quant dynamic_per_token_scaled_fp8_quant rms_norm_dynamic_per_token_quant "
        "rotary_embedding silu_and_mul_quant fused_qk_norm_rope"
    )
    for name in only_named.split():
        if not hasattr(torch.ops._C, name):
            library.define(f"{name}() -> ()")

    from vllm.compilation.passes.fusion import add_rms_fusion, allreduce_rms_fusion, matcher_utils

    # The patterns name this op's arguments as vLLM's library does.
    library.define("static_quant(Tensor! result, Tensor input, Tensor scale, int[]? group_shape=None) -> ()")
    matcher_utils.QUANT_OPS[matcher_utils.kFp8StaticTensorSym] = torch.ops._C.static_quant.default

    pass_manager.AllReduceFusionPass = allreduce_rms_fusion.AllReduceFusionPass
    pass_manager.AddRMSNormFusionPass = add_rms_fusion.AddRMSNormFusionPass
    pass_manager.RMSNormReshapeFusionPass = add_rms_fusion.RMSNormReshapeFusionPass


def asked():
    return Counter(session.misses())


def step(config, model, tokens, expected):
    ran.clear()
    before = asked()
    with torch.profiler.profile() as profiler:
        error = (models.run(config, model, tokens)[0] - expected).norm() / expected.norm()
    ops = Counter(event.name for event in profiler.events())
    ours = sorted({problem.op for problem, calls in asked().items() if calls > before[problem]})
    return {"error": float(error), "kernels": dict(ran), "ours": ours, "unfused": ops["tilebook_bench::no_exchange"]}


def uncompiled():
    """A model's own call of vLLM's helper, at tp 8's limit for this width and beyond it."""
    from vllm.model_executor.layers import fused_allreduce_gemma_rms_norm as helpers
    from vllm.model_executor.layers.layernorm import GemmaRMSNorm

    from tilebook.cli.live.vllm import rank

    module = sys.modules["vllm.models.made_up"] = types.ModuleType("made_up")
    module.fused_allreduce_gemma_rms_norm = helpers.fused_allreduce_gemma_rms_norm
    norm = GemmaRMSNorm(8192).requires_grad_(False)
    norm.weight.normal_()
    norm.reduce_inputs = False
    rank.adopt(norm, tp=8)
    assert norm.reduce_inputs
    for tokens in 32, 33:
        x, residual = torch.randn(2, tokens, 8192)
        expected = torch.stack(norm.forward_native(x.clone(), residual.clone()))
        ran.clear()
        found = torch.stack(module.fused_allreduce_gemma_rms_norm(x, residual, norm))
        yield {"error": float((found - expected).norm() / expected.norm()), "kernels": dict(ran)}


def main(folder, fields):
    from tilebook.cli.live.vllm import stand_ins

    stand_in_for_cuda()
    stand_ins.install(tp=8)
    passes = dict.fromkeys(("fuse_norm_quant", "fuse_act_quant", "fuse_rope_kvcache_cat_mla"), False)
    passes |= {"fuse_allreduce_rms": True, "fi_allreduce_fusion_max_size_mb": 4 * 256 * 2 / 2**20}
    compilation = {"mode": 3, "backend": "inductor", "custom_ops": ["none"], "pass_config": passes}
    defunctionalize = FixFunctionalizationPass.__call__
    with contextlib.ExitStack() as stack:
        config = models.configure(stack, Path(folder), json.loads(fields), **compilation)
        FixFunctionalizationPass.__call__ = defunctionalize  # `configure` switches it off
        model = models.load(config)
        expected = {tokens: models.run(config, model, tokens, skip_compiled=True)[0] for tokens in (4, 5)}
        models.run(config, model, 6, cached=False)
        print(json.dumps([*(step(config, model, *case) for case in expected.items()), *uncompiled()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
