"""One op for a run of our ops, which saves the host most of their time in a step that has no CUDA graph.

The second call with a layout of tensors runs the ops and notes their launches. Later ones only fill in addresses. Most
steps with a prompt have a new count of tokens, so noting the first call would slow the runs that a step makes once.
"""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from tilebook.client.runtime import custom_ops, eager, session
from tilebook.kernels.sizes import round_up

# A replay keeps all that passes between the ops until its end. With more than this, the GPU sets the pace anyway.
_MAX_SCRATCH_BYTES = 256 << 20
_ALIGNMENT = 512  # as torch's allocator gives


class Program(NamedTuple):
    """Tensors are numbered as they appear: the inputs, and then the outputs of each step."""

    steps: Sequence[tuple[str, Sequence[Any]]]
    """An op's name and its arguments, among which `[number]` stands for a tensor."""
    outputs: Sequence[int]

    def __str__(self) -> str:
        """The text that a graph holds, so that a compile cache can bring it to another process."""
        return json.dumps(self, separators=(",", ":"))


class _Address(int):
    """As much of a tensor as a launcher reads."""

    data_ptr = int.__int__


class _Replay(NamedTuple):
    outputs: Sequence[eager.Form]
    scratch_bytes: int
    launches: Sequence[tuple[eager.Launch, Sequence[tuple[int, int] | None]]]
    """With each tensor as a byte offset from one of the inputs, the outputs and the scratch, in that order."""

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        outputs = eager.allocate(self.outputs)
        scratch = torch.empty(self.scratch_bytes, dtype=torch.uint8, device=inputs[0].device)
        starts = [tensor.data_ptr() for tensor in (*inputs, *outputs, scratch)]
        for launch, places in self.launches:
            launch.launcher(*[place and _Address(starts[place[0]] + place[1]) for place in places])
            launch.tally.calls += 1
        return outputs


class _Recorder(eager.Observer):
    """Notes what ops allocate and launch. A replay does nothing else, so anything else rules one out."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.launches, self.can_replay = [], True
        self._allocated: dict[int, torch.UntypedStorage] = {}  # held, so that no two get one address

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        if "empty" in function.__name__.partition(".")[0].split("_"):
            self._allocated[_start_of(result)] = result.untyped_storage()
            self._require(sum(each.nbytes() for each in self._allocated.values()) <= _MAX_SCRATCH_BYTES)
        else:
            self._require(
                function.is_view and all(_start_of(each) == _start_of(args[0]) for each in tree_leaves(result))
            )
        return result

    def call(self, name: str, *arguments: Any) -> Any:
        first = len(self.launches)
        made = _call_real(name, *arguments)
        # Another library's kernel need not pass through torch, and shows only by an output that none of ours was given.
        ours = {_start_of(each) for launch in self.launches[first:] for each in launch.tensors if each is not None}
        self._require(all(_start_of(each) in ours for each in tree_leaves(made)))
        return made

    def replay(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> _Replay | None:
        numbers = {tensor.data_ptr(): number for number, tensor in enumerate([*inputs, *outputs])}
        distinct = len(numbers) == len(inputs) + len(outputs)  # or it is unknown in which role a launch has a tensor
        if not (self.can_replay and distinct and all(tensor.data_ptr() in self._allocated for tensor in outputs)):
            return None
        places, scratch_bytes = {start: (number, 0) for start, number in numbers.items()}, 0
        launched = [each for launch in self.launches for each in launch.tensors if each is not None]
        for tensor in launched:
            if (start := _start_of(tensor)) in self._allocated:
                if start not in places:
                    places[start] = len(numbers), scratch_bytes
                    scratch_bytes += round_up(self._allocated[start].nbytes(), _ALIGNMENT)
                places[tensor.data_ptr()] = places[start][0], places[start][1] + tensor.data_ptr() - start
        if any(tensor.data_ptr() not in places for tensor in launched):  # such as a workspace that an op keeps
            return None
        launches = [
            (
                launch._replace(tensors=()),
                [None if each is None else places[each.data_ptr()] for each in launch.tensors],
            )
            for launch in self.launches
        ]
        return _Replay(list(map(eager.form_of, outputs)), scratch_bytes, launches)

    def _require(self, condition: bool) -> None:
        self.can_replay &= condition
        if not self.can_replay:
            self._allocated.clear()
            self.launches.clear()


def _run(inputs: list[Tensor], text: str) -> list[Tensor]:
    shortcuts, key = session.active.shortcuts, eager.key_of(inputs, text)
    if replay := shortcuts.get(key):
        return replay(inputs)  # type: ignore[no-any-return]
    if key not in shortcuts:
        eager.remember(shortcuts, key, None)
        return _interpret(_call_real, text, inputs)
    with _Recorder() as recorder:
        outputs = _interpret(recorder.call, text, inputs)
    eager.remember(shortcuts, key, recorder.replay(inputs, outputs) or functools.partial(_interpret, _call_real, text))
    return outputs


def _call_real(name: str, *arguments: Any) -> Any:
    return custom_ops.REAL[name](*arguments)


def _call_op(name: str, *arguments: Any) -> Any:
    return getattr(torch.ops.tilebook, name).default(*arguments)


def _start_of(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _interpret(call: Callable[..., Any], text: str, inputs: Sequence[Tensor]) -> list[Tensor]:
    program, last_read = _parse(text)
    tensors: list[Any] = [*inputs]
    for (name, arguments), done in zip(program.steps, last_read, strict=True):
        made = call(name, *[tensors[each[0]] if type(each) is list else each for each in arguments])
        tensors += [made] if isinstance(made, Tensor) else made
        for number in done:
            tensors[number] = None
    return [tensors[number] for number in program.outputs]


@functools.cache
def _parse(text: str) -> tuple[Program, list[list[int]]]:
    """With the tensors that each step is the last to need."""
    program = Program(*json.loads(text))
    last = {each[0]: at for at, (_, given) in enumerate(program.steps) for each in given if type(each) is list}
    passing = last.keys() - program.outputs
    return program, [[number for number in passing if last[number] == at] for at in range(len(program.steps))]


op = custom_ops.define(
    "run(Tensor[] inputs, str program) -> Tensor[]", _run, lambda inputs, text: _interpret(_call_op, text, inputs)
)
