"""The parts of the expert layer's race against vLLM. `python benchmarks/experts` runs it."""
