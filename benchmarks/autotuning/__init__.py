"""Races `tilebook.share_autotune` with stock Triton and its disk cache, on vLLM's kernels. Run `race.py`."""
