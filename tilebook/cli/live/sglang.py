"""One SGLang server, in the child process of a `Side`. SGLang runs its model in another process in any case."""

import json
import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tilebook.cli.live import server
from tilebook.cli.live.model import RacedModel
from tilebook.cli.live.perplexity import Text
from tilebook.cli.live.server import Reply, Request
from tilebook.cli.live.side import EngineError
from tilebook.cli.live.steps import Run, Stepper
from tilebook.cli.live.workload import Traffic, Workload
from tilebook.client.engines.sglang import api

_SEEDED_LINE = "The weights are seeded."
"""SGLang only logs a plug-in that fails, and would go on with its own dummy weights."""
_DROPPED_SCALES = re.compile(r"Parameter (\S+\.weight_scale) not found")
"""Its Llama and Mistral rename the scales of a block-fp8 checkpoint, and then run without them."""


class Server(server.Server):
    def __init__(
        self, model: RacedModel, arguments: dict[str, Any], workload: Workload | Traffic, scratch: Path, log: Path
    ) -> None:
        super().__init__(model, workload, log, _stack())
        variables = {}
        if model.seeded:
            variables = server.write_plugin(scratch, "sglang.srt.plugins", "SGLANG_PLUGINS", __name__, "seed()")
            arguments = {"tokenizer_path": server.write_tokenizer(scratch, model)} | arguments
        self._start([*api.SERVE, str(model.folder)], arguments, variables)
        logged = log.read_text(errors="replace")
        if model.seeded and _SEEDED_LINE not in logged:
            raise self._failure("its weights were not seeded", since=0)
        if dropped := _DROPPED_SCALES.search(logged):
            raise EngineError(f"SGLang did not load the checkpoint's scales, such as {dropped[1]}")
        # It takes a smaller KV cache if that is all that fits, and a batch would then not run as one.
        if (held := self._ask("/server_info")["max_total_num_tokens"]) < arguments["max_total_tokens"]:
            raise EngineError(f"it is out of memory, with room for only {held:,} tokens in its KV cache")

    def text_logprobs(self, text: Text) -> list[float]:
        logprobs = []
        for passage in text.passages(self._ask("/tokenize", prompt=text.content)["tokens"]):
            reply = self._ask("/generate", **_greedy(passage, 1), return_logprob=True, logprob_start_len=0)
            logprobs += [_number(logprob) for logprob, *_ in reply["meta_info"]["input_token_logprobs"][1:]]
        return logprobs

    def _send(self, requests: list[Request], users: int) -> tuple[float, list[Reply]]:
        began = time.perf_counter()
        with ThreadPoolExecutor(users) as pool:
            replies = list(pool.map(self._stream, requests))
        return sum(reply.tokens for reply in replies) / (time.perf_counter() - began), replies

    def _stream(self, request: Request) -> Reply:
        """It parses only the last event, so that the client keeps up with any server."""
        (prompt, tokens), began = request, time.perf_counter()
        body = {"prompt": prompt, "max_tokens": tokens, "temperature": 0, "ignore_eos": True, "stream": True}
        try:
            with self._open("/v1/completions", body | {"stream_options": {"include_usage": True}}) as stream:
                events = [(time.perf_counter() - began, line) for line in stream if line.startswith(b"data: {")]
            usage = json.loads(events[-1][1].removeprefix(b"data: ")).get("usage") if events else None
        except server.REQUEST_ERRORS as error:
            return Reply(error=str(error))
        return Reply(usage["completion_tokens"], events[0][0], events[-1][0]) if usage else Reply()


class Engine(Stepper, Server):
    """Its batches go over HTTP, whose cost is the same in both runs that give a step's time."""

    _workload: Workload

    def _complete(self, prompts: list[list[int]], tokens: int, top: int | None) -> Run:
        options = {"return_logprob": True, "top_logprobs_num": top} if top else {}
        began = time.perf_counter()
        outputs = self._ask("/generate", **_greedy(prompts, tokens), **options)
        seconds = time.perf_counter() - began
        if any(output["meta_info"]["completion_tokens"] != tokens for output in outputs):
            raise self._failure("some replies were cut short", since=0)
        return Run(seconds, outputs)

    def _likeliest(self, output: Any) -> list[dict[int, float]]:
        steps = zip(*(output["meta_info"][f"output_{kind}_logprobs"] for kind in ("token", "top")), strict=True)
        return [{token: _number(logprob) for logprob, token, _ in (chosen, *top)} for chosen, top in steps]


def seed() -> None:
    """As a plug-in. It seeds before the weights are processed, so that what either side derives follows them."""
    from tilebook.cli.live.weights import seed_weights, zero_centred

    def fill(original: Any, model: Any, *arguments: Any, **options: Any) -> None:
        around_zero = zero_centred(model)
        original(model, *arguments, **options)
        seed_weights(model, around_zero)
        print(_SEEDED_LINE, flush=True)

    api.wrap("fill_dummy_weights", fill)


def _number(value: float | None) -> float:
    """JSON has null for a value that is not finite."""
    return math.nan if value is None else value


def _greedy(prompts: object, tokens: int) -> dict[str, Any]:
    return {"input_ids": prompts, "sampling_params": {"temperature": 0, "max_new_tokens": tokens, "ignore_eos": True}}


def _stack() -> dict[str, Any]:
    """The versions, and what decides how long DeepGEMM delays a start. Ask before the start, which fills its cache."""
    envs = api.envs
    return {name: version(name) for name in ("sglang", "torch", "triton")} | {
        "deep_gemm_warmup": "on" if envs.SGLANG_JIT_DEEPGEMM_PRECOMPILE.get() else "off",
        "deep_gemm_cached": sum(1 for _ in Path(envs.SGLANG_DG_CACHE_DIR.get()).rglob("*.cubin")),
    }
