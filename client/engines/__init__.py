"""Puts the layers of transformers, vLLM and SGLang on Tilebook's kernels. Importing this loads none of them.

It may use every other room of the client. What the engines share is here, and no engine's folder imports another's.
"""
