"""The expert layer for Hopper GPUs, in CUDA C++: one kernel places and quantises, one multiplies, and one sums.

It shares the Hopper GEMM's tensor maps and its names for PTX. Only `launch` and `prepare` load torch.
"""
