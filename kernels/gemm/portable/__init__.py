"""The GEMM in Triton, for any GPU with fp8 tensor cores.

It takes the same operands as `hopper`, and none of its code. Its config and build load neither torch nor Triton.
"""
