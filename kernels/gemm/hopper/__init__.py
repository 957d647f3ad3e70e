"""The GEMM for Hopper GPUs, in CUDA C++ that NVRTC compiles."""
