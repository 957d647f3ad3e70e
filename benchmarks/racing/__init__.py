"""The parts of `benchmarks/gemm.py`."""
