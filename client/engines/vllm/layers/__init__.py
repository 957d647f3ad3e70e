"""vLLM's interfaces for fp8 linears and for RMSNorm, on Tilebook's kernels. Every module here imports vLLM."""
