"""Runs in vLLM's environment: starts an engine, scores a text and answers a question. `score.py SETTINGS OUT`."""

import json
import os
import sys
from pathlib import Path

from vllm import LLM, SamplingParams
from vllm.lora.request import LoRARequest
from vllm.platforms import current_platform

from tilebook.cli.live.perplexity import default_text, perplexity, prompt_logprobs

DEFAULTS = {
    "max_model_len": 1024,
    "max_num_seqs": 16,
    "max_num_batched_tokens": 2048,
    "kv_cache_memory_bytes": 600_000_000,
    "gpu_memory_utilization": 0.01,
    "enable_prefix_caching": False,
    "compilation_config": {"cudagraph_capture_sizes": [1, 4, 8, 16, 32, 64]},
}
SHORT = 32  # the most tokens that we route ourselves


def main(arguments, out):
    if "RANK" in os.environ:  # NCCL refuses two ranks on one card
        type(current_platform).dist_backend = "gloo"
    llm, options = LLM(**DEFAULTS | arguments), {"use_tqdm": False}
    if arguments.get("enable_lora"):
        options["lora_request"] = LoRARequest("random", 1, "adapter")
    if arguments.get("enable_sleep_mode"):  # as RL does: drop the weights, and load them again
        llm.sleep(level=2)
        llm.wake_up(tags=["weights"])
        llm.collective_rpc("reload_weights")
        llm.wake_up(tags=["kv_cache"])

    def scored(prompts):
        prompts = [{"prompt_token_ids": prompt} for prompt in prompts]
        return prompt_logprobs(llm.generate(prompts, SamplingParams(max_tokens=1, prompt_logprobs=0), **options))

    text = default_text()
    passages = text.passages(llm.get_tokenizer().encode(text.content))
    # Short prompts, one at a time, take the kernels and the CUDA graphs of a decode step.
    pieces = [passage[at : at + SHORT] for passage in passages[:12] for at in range(0, len(passage), SHORT)]
    result = {"long": perplexity(scored(passages)), "short": perplexity(x for each in pieces for x in scored([each]))}
    if arguments.get("enable_prefix_caching"):
        result |= from_cached_prefixes(llm, passages[:8])
    if not arguments.get("enforce_eager") and arguments["model"] == "bf16":
        result["decoded"] = {batch: decoded(llm, passages[:batch], scored) for batch in (1, 4, 16)}
    question = [{"role": "user", "content": "What is the capital of France?"}]
    result["reply"] = llm.chat(question, SamplingParams(temperature=0, max_tokens=24), **options)[0].outputs[0].text
    if os.environ.get("RANK", "0") == "0":
        Path(out).write_text(json.dumps(result))
    os._exit(0)  # a clean end of the ranks takes longer than the test


def decoded(llm, passages, scored):
    """The perplexity of sampled replies as decode steps gave it, and as a prefill of the same tokens does."""
    prompts = [passage[: 100 + 25 * at] for at, passage in enumerate(passages)]  # which end anywhere in a page
    sampling = SamplingParams(max_tokens=512 // len(prompts), seed=0, ignore_eos=True, logprobs=0)
    outputs = llm.generate([{"prompt_token_ids": prompt} for prompt in prompts], sampling, use_tqdm=False)
    in_steps, in_prefill = [], []
    for prompt, output in zip(prompts, outputs, strict=True):
        tokens, steps = output.outputs[0].token_ids, output.outputs[0].logprobs
        in_steps += [step[token].logprob for token, step in zip(tokens, steps, strict=True)]
        in_prefill += scored([[*prompt, *tokens]])[-len(tokens) :]
    return perplexity(in_steps), perplexity(in_prefill)


def from_cached_prefixes(llm, passages):
    """vLLM reads no cache for a prompt's log-probabilities, so each token is the forced reply to those before it."""
    cases = [(passage[:at], passage[at]) for passage in passages for at in range(1, len(passage))]
    outputs = llm.generate(
        [{"prompt_token_ids": prompt} for prompt, _ in cases],
        [SamplingParams(max_tokens=1, temperature=0, logprobs=0, allowed_token_ids=[token]) for _, token in cases],
        use_tqdm=False,
    )
    logprobs = [each.outputs[0].logprobs[0][token].logprob for each, (_, token) in zip(outputs, cases, strict=True)]
    share = sum(each.num_cached_tokens for each in outputs) / sum(len(prompt) for prompt, _ in cases)
    return {"cached": perplexity(logprobs), "cached_share": share}


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2])
