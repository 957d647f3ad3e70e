"""Puts the layers of transformers, vLLM and SGLang on Tilebook's kernels. Importing this loads none of them."""
