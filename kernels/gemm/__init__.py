"""Block-scaled fp8 GEMMs, `D = A . B^T`, in two back ends: `hopper` (CUDA C++) and `portable` (Triton)."""
