"""Races a linear layer with row-wise fp8 scales against vLLM's and cuBLAS's."""
