"""The parts of `tilebook bench vllm`, which races whole vLLM engines with and without the plug-in.

Each engine lives in a child process, and only `engine` imports vLLM or torch. Nothing here imports the plug-in:
vLLM finds it as it would for any user.
"""
