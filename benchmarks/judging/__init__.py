"""The parts of `benchmarks/tuner.py`."""
