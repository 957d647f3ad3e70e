"""Asks a service for configs, with neither torch nor a GPU.

tilebook serve &
TILEBOOK_URL=http://127.0.0.1:8000 python examples/query.py
"""

import tilebook

with tilebook.Client() as client:
    answer = client.best_config(m=16, n=2112, k=7168)
    print(f"{answer.problem} on {answer.gpu}: {answer.config.block_m}x{answer.config.block_n} tiles ({answer.source})")

    # One request for a masked GEMM over 32 experts, with 20 SMs kept free for communication.
    queries = [{"m": rows, "n": 4096, "k": 7168, "groups": 32, "num_sms": 112} for rows in (4, 16, 64)]
    for answer in client.best_configs(queries):
        print(f"{answer.problem}: {answer.config.block_m}x{answer.config.block_n} tiles ({answer.source})")

    # A whole expert layer of Qwen3-30B-A3B, at 32 tokens.
    answer = client.best_config(m=32, n=768, k=2048, groups=128, op="experts", variant="top_k=8,total=128")
    print(f"{answer.problem}: tiles of {answer.config.block_m} rows ({answer.source})")
