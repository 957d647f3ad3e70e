"""Moves an MLP's SiLU gate and quantiser into the op of the GEMM in front, which can run them in its epilogue."""

from torch.fx import Node

from tilebook.client.engines.vllm.fusion.graph import nodes
from tilebook.client.engines.vllm.fusion.graph.nodes import name, source, value
from tilebook.client.ops.gemm import DENSE
from tilebook.client.ops.linears import swiglu_op


def fuse(quantizer: Node) -> str | None:
    """A GEMM with a bias, or whose sums have another reader, stays as it is."""
    step = nodes.bound(quantizer)
    gemm = source(both := step["x"])
    if (
        step["name"] != "silu_mul_quantize"
        or name(gemm) != "tilebook::gemm"
        or list(nodes.readers(gemm)) != [quantizer]
    ):
        return None
    given = nodes.bound(gemm)
    if given["kind"] != DENSE or not given["constant_weights"] or value(gemm).shape[1] != value(both).shape[1]:
        return None
    tensors = (given[each] for each in ("a", "a_scales", "b", "b_scales"))
    nodes.replace_outputs(quantizer, nodes.add_outputs(gemm, swiglu_op, *tensors))
    return "GEMM + that gate"
