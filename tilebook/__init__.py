"""Autotuned GPU kernels for LLM serving."""
