"""The expert layer in Triton, for any GPU with fp8 tensor cores.

It takes the same operands as `hopper`, and the Triton GEMM's inner loop. Its config loads neither torch nor Triton.
"""
