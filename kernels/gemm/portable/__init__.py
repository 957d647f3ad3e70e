"""The GEMM in Triton, for any GPU with fp8 tensor cores."""
