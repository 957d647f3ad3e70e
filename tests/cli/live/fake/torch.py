"""The fake vLLM replaces this module with what the engine uses of torch."""

import vllm  # noqa: F401
