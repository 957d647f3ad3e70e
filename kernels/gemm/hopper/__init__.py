"""The GEMM for Hopper GPUs, in CUDA C++ that NVRTC compiles.

`cuda/` is the kernel, and `build` writes its header. Config and build load neither torch nor CUDA.
"""
