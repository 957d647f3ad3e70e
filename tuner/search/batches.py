"""Splits problems into the batches that a tuner is given at once."""

from collections.abc import Iterable, Iterator

from tilebook.tuner.books.problem import Problem

# One to three seconds of timing. Much less, and a GPU would spend its time waiting for the queue and the compiler.
_ENOUGH = 64


def batches(problems: Iterable[Problem]) -> Iterator[list[Problem]]:
    """Each is for one GPU type and holds whole weight shapes in order of m, since neighbours seed each other."""
    by_gpu: dict[str, dict[Problem, list[Problem]]] = {}
    for problem in problems:
        by_gpu.setdefault(problem.gpu, {}).setdefault(problem.without_m, []).append(problem)
    for shapes in by_gpu.values():
        batch: list[Problem] = []
        # Matrix products take longest to compile, which then happens while the other ops are timed.
        for shape in sorted(shapes.values(), key=lambda shape: shape[0].k > 0):
            batch += sorted(shape)
            if len(batch) >= _ENOUGH:
                yield batch
                batch = []
        if batch:
            yield batch
