"""Times calls as servers run them, in CUDA graphs. The tuner and the benchmarks share this method."""

import functools
from collections.abc import Callable, Sequence

import torch

# The host queues the first round behind this pause, and stays ahead from there, so no gap in its launches is timed.
_LEAD_US_PER_GRAPH = 40
_CYCLES_PER_US = 2000  # near enough for a pause
_FLUSH_BYTES = 128 << 20


class Graph:
    """`calls` calls in a row. Their kernels must be loaded already, since nothing may load during capture."""

    def __init__(self, run: Callable[[int], object], calls: int) -> None:
        self.calls = calls
        self._graph = torch.cuda.CUDAGraph()
        # `torch.cuda.graph` would also collect garbage and empty the allocator, which takes longer than the timing.
        with torch.cuda.stream(_capture_stream()):
            self._graph.capture_begin()
            try:
                for call in range(calls):
                    run(call)
            finally:
                self._graph.capture_end()
        self._graph.replay()  # the first replay also uploads the graph

    def replay(self) -> None:
        self._graph.replay()


def warm_up(run: Callable[[int], object]) -> None:
    """Lets a library compile, load and set up the workspace that it keeps for each stream, before a capture."""
    torch.cuda.synchronize()
    with torch.cuda.stream(_capture_stream()):
        run(0)
    torch.cuda.synchronize()


def race(graphs: Sequence[Graph], rounds: int, rest_us: float) -> list[list[float]]:
    """Microseconds per call of each graph in each round.

    The graphs take turns, so that drift touches all alike. Before each, L2 is flushed and the GPU rests, since a
    long burst meets the power cap and would time the cooling.
    """
    marks = [[_events(turn * len(graphs) + at) for turn in range(rounds)] for at in range(len(graphs))]
    pause(_LEAD_US_PER_GRAPH * (len(graphs) + 2))
    for turn in range(rounds):
        for graph, events in zip(graphs, marks, strict=True):
            start, end = events[turn]
            pause(rest_us)
            _flush_buffer().max()  # by reading: a write would leave L2 full of lines to write back
            start.record()
            graph.replay()
            end.record()
    torch.cuda.synchronize()
    return [
        [1000 * start.elapsed_time(end) / graph.calls for start, end in events]
        for graph, events in zip(graphs, marks, strict=True)
    ]


def pause(microseconds: float) -> None:
    """Keeps the GPU idle for that long, once it has done what is queued."""
    if microseconds > 0:
        torch.cuda._sleep(int(microseconds * _CYCLES_PER_US))


@functools.cache
def _events(_index: int) -> tuple[torch.Event, torch.Event]:
    return torch.Event("cuda", enable_timing=True), torch.Event("cuda", enable_timing=True)


@functools.cache
def _capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


@functools.cache
def _flush_buffer() -> torch.Tensor:
    return torch.zeros(_FLUSH_BYTES // 4, device="cuda")
