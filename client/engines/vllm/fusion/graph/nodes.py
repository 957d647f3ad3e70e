"""Reads and edits Dynamo's graph, whose nodes are the model's own calls: methods, operators and ops, some in place.

torch's pattern matcher cannot do this. It compares ATen ops in a functional graph, which vLLM makes only of each piece,
after it has cut RoPE from the cache write. Here one op has several spellings, any run of reshapes may lie between two
steps, and writes in place must not be crossed. A pattern also has fixed outputs, while what a step writes follows from
its readers, and one that does not match cannot say why, which the log and `/metrics` do.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch._ops import OpOverload, OpOverloadPacket
from torch.fx import Node

BF16_LINEAR = "tilebook::linear"
GEMMS = frozenset({"tilebook::gemm", "tilebook::scaled_mm", BF16_LINEAR})

_RESHAPES = frozenset({"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "contiguous", "to"})
_LOOK_UPS = frozenset({"size", "getitem", "sym_size"})
_IN_PLACE = frozenset({"setitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "iand", "ior"})


class Unfit(Exception):
    """Says why a place in the graph stays on vLLM's kernels."""


def name(node: object) -> str:
    """`namespace::op` for an op. A function, a method, an operator and an ATen op of one name all get that name."""
    if not isinstance(node, Node) or node.op not in ("call_function", "call_method"):
        return ""
    target = node.target.overloadpacket if isinstance(node.target, OpOverload) else node.target
    if isinstance(target, OpOverloadPacket):
        return str(target._qualified_op_name).removeprefix("aten::")
    return target if isinstance(target, str) else getattr(target, "__name__", "")


def value(node: Node) -> Any:
    """A fake of what the node gives, under Dynamo's name for it or Inductor's."""
    return node.meta.get("example_value", node.meta.get("val"))


def operands(node: object, *names: str) -> tuple[Any, ...]:
    """The node's positional arguments if it is a call of one of these. Otherwise none."""
    return node.args if isinstance(node, Node) and name(node) in names else ()


def bound(node: Node) -> dict[str, Any]:
    """An op's arguments by the names in its schema."""
    parameters = _schemas(node)[0].arguments
    given = {each.name: argument for each, argument in zip(parameters, node.args, strict=False)}
    return {each.name: each.default_value for each in parameters} | given | dict(node.kwargs)


def is_reshape(node: Node) -> bool:
    """Whether it gives the elements of its first argument in their order."""
    if name(node) not in _RESHAPES or not isinstance(node.args[0], Node):
        return False
    before, after = value(node.args[0]), value(node)
    return before is not None and after is not None and (before.dtype, before.device) == (after.dtype, after.device)


def source(node: Any) -> Any:
    """What the node is a reshape of."""
    while isinstance(node, Node) and is_reshape(node):
        node = node.args[0]
    return node


def readers(node: Node) -> Iterator[Node]:
    """Those that use the node, or a reshape of it, for more than a reshape."""
    for user in node.users:
        yield from readers(user) if is_reshape(user) and user.args[0] is node else [user]


def item(node: Node, index: int) -> Node | None:
    """One output of a node that has several. None if nothing uses it."""
    found = [user for user in node.users if operands(user, "getitem")[1:] == (index,)]
    if len(found) > 1 or any(name(user) != "getitem" for user in node.users):
        raise Unfit(f"the outputs of {name(node)} are used as a whole")
    return found[0] if found else None


def before_upcast(node: Any) -> Any:
    """What the node is an fp32 copy of, or else the node."""
    is_copy = name(node) in ("float", "to", "prims::convert_element_type") and value(node).dtype == torch.float32
    return node.args[0] if is_copy else node


def is_input(node: object) -> bool:
    """Whether it is given to the graph, as weights are. No kernel of the graph has then just written it."""
    node = source(node)
    if name(node) in ("_get_data_attr", "detach"):
        node = source(operands(node, name(node))[0])
    return isinstance(node, Node) and node.op == "placeholder" and not any(_writes_to(node, u) for u in node.users)


def check_quiet(first: Iterable[Node], last: Node, own: Iterable[Node] = ()) -> None:
    """Fusing moves reads across the nodes between the earliest of `first` and `last`, so none of those may write."""
    ahead, ignored, node = set(first) - {last}, set(own), last
    while ahead:
        node = node.prev
        if node.op == "root":
            raise Unfit("its parts come in another order")
        ahead.discard(node)
        if node not in ignored and writes(node):
            raise Unfit(f"{name(node)} writes in place between its parts")


def add(before: Node, target: Callable[..., Any], *arguments: Any, **options: Any) -> Node:
    """Inserts a call, with the fake result that vLLM needs to cut the graph and Inductor to lay out its inputs."""
    fakes, fake_options = fx.node.map_arg((arguments, options), value)
    tensor = fakes[0][0] if isinstance(fakes[0], list | tuple) else fakes[0]
    with tensor.fake_mode, torch.no_grad():  # by now Dynamo has made another mode the current one
        result = target(*fakes, **fake_options)
    with before.graph.inserting_before(before):
        node = before.graph.call_function(target, arguments, options)
    is_dynamos = "example_value" in before.meta or "val" not in before.meta
    node.meta |= {"example_value": result} if is_dynamos else {"val": result, "eager_input_vals": (fakes, fake_options)}
    return node


def add_outputs(before: Node, op: Callable[..., Any], *arguments: Any) -> list[Node]:
    call = add(before, op, *arguments)
    return [add(before, operator.getitem, call, index) for index in range(len(value(call)))]


def as_rows(before: Node, node: Node, n: int) -> Node:
    fake = value(node)
    return node if fake.dim() == 2 and fake.shape[1] == n else reshape(before, node, -1, n)


def shaped_like(before: Node, node: Node, like: Node) -> Node:
    """A shape has at most one size that is traced, which follows from the others."""
    sizes = [size if isinstance(size, int) else -1 for size in value(like).shape]
    return node if sizes[1:] == list(value(node).shape[1:]) else reshape(before, node, *sizes)


def reshape(before: Node, node: Node, *sizes: int) -> Node:
    return add(before, torch.ops.aten.reshape.default, node, list(sizes))


def replace_outputs(old: Node, new: Sequence[Node]) -> None:
    """Of a node that has several, which then goes."""
    items = [item(old, index) for index in range(len(new))]
    for each, replacement in zip(items, new, strict=True):
        if each is not None:
            each.replace_all_uses_with(replacement)
            each.graph.erase_node(each)
    erase(old)


def erase(node: Node) -> None:
    """Takes a node out if nothing uses it any more, and with it whatever only it used."""
    if node._erased or node.users:
        return
    inputs = node.all_input_nodes
    node.graph.erase_node(node)
    for each in inputs:
        if name(each) and not writes(each):
            erase(each)


def tidy(graph: fx.Graph) -> None:
    """Takes sizes from the graph's own inputs, and drops unused outputs. Neither then counts as a use of a tensor."""
    symbols = {str(value(node)): node for node in graph.find_nodes(op="placeholder") if _is_size(value(node))}
    for node in list(graph.nodes):
        if name(node) in _LOOK_UPS and _is_size(value(node)) and (symbol := symbols.get(str(value(node)))):
            node.replace_all_uses_with(symbol)
    for node in graph.find_nodes(op="call_method", target="size"):
        sizes = tuple(symbols.get(str(size), size) for size in value(operands(node, "size")[0]).shape)
        if len(node.args) == 1 and not node.kwargs and not any(map(_is_size, sizes)):
            _replace(node, sizes)
    for node in reversed(list(graph.nodes)):
        if not node.users and (name(node) in _LOOK_UPS or is_reshape(node)):
            graph.erase_node(node)


def _replace(node: Node, argument: Any) -> None:
    for user in list(node.users):
        user.args, user.kwargs = fx.node.map_arg((user.args, user.kwargs), lambda n: argument if n is node else n)


def _is_size(fake: object) -> bool:
    return isinstance(fake, torch.SymInt)


def _schemas(node: Node) -> list[Any]:
    if isinstance(node.target, OpOverloadPacket):
        return [getattr(node.target, overload)._schema for overload in node.target.overloads()]
    return [node.target._schema] if isinstance(node.target, OpOverload) else []


def writes(node: Node) -> bool:
    called = name(node)
    if called.startswith("vllm_ir::"):  # vLLM makes these functional before it compiles them
        return False
    in_place = called in _IN_PLACE or called.endswith(("_", "_mutation")) or node.kwargs.get("inplace")
    return bool(in_place or "out" in node.kwargs or any(schema.is_mutable for schema in _schemas(node)))


def _writes_to(tensor: Node, node: Node) -> bool:
    if not (writes(node) and (schemas := _schemas(node))):
        return writes(node) and node.args[:1] == (tensor,)
    given = bound(node)
    return any(
        each.alias_info and each.alias_info.is_write and given[each.name] is tensor for each in schemas[0].arguments
    )
