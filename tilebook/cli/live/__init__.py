"""The parts of `tilebook bench vllm`, which races whole vLLM engines or servers with and without the plug-in.

Each side lives in a child process. Only `engine`, `server` and what they import load vLLM or torch, and every name of
vLLM's comes from the plug-in's `api`. Nothing here starts the plug-in: vLLM finds it as it would for any user.
"""
