"""The parts of `tilebook bench vllm` and `bench sglang`, which race whole engines with and without the plug-in.

Each side lives in a child process. Only `vllm`, `sglang` and `weights` load an engine or torch, and every name of an
engine's comes from its plug-in's `api`. Nothing here starts the plug-in: the engine finds it as it would for any user.
"""
