"""One `vllm serve`, and the client of `vllm bench serve` that loads it.

The client is called here, and not as a command, since each new process would take seconds to import vLLM.
"""

import asyncio
import math
from pathlib import Path
from typing import Any

from tilebook.cli.live import server
from tilebook.cli.live.model import RacedModel
from tilebook.cli.live.perplexity import Text
from tilebook.cli.live.server import MODEL_NAME, Reply, Request
from tilebook.cli.live.vllm import stand_ins
from tilebook.cli.live.vllm.stack import stack
from tilebook.cli.live.workload import Traffic
from tilebook.client.engines.vllm import api


class Server(server.Server):
    def __init__(
        self, model: RacedModel, arguments: dict[str, Any], traffic: Traffic, scratch: Path, log: Path
    ) -> None:
        super().__init__(model, traffic, log, stack())
        variables, self._benchmark = {}, api.benchmark
        if model.seeded:
            call = f"install({model.tp})"
            variables = server.write_plugin(scratch, "vllm.general_plugins", "VLLM_PLUGINS", stand_ins.__name__, call)
            arguments = {"tokenizer": server.write_tokenizer(scratch, model)} | arguments
        self._start([*api.SERVE, str(model.folder)], arguments, variables)

    def text_logprobs(self, text: Text) -> list[float]:
        logprobs = []
        for passage in text.passages(self._ask("/tokenize", prompt=text.content)["tokens"]):
            reply = self._ask("/v1/completions", prompt=passage, max_tokens=1, temperature=0, prompt_logprobs=0)
            steps = zip(passage[1:], reply["choices"][0]["prompt_logprobs"][1:], strict=True)
            logprobs += [float(step[str(token)]["logprob"]) for token, step in steps]
        return logprobs

    def _send(self, requests: list[Request], users: int) -> tuple[float, list[Reply]]:
        result = asyncio.run(self._load(requests, users))
        if failed := len(requests) - result["completed"]:
            errors = [error.strip().splitlines()[-1] for error in result["errors"] if error.strip()]
            return 0, [Reply(error=errors[0] if errors else "no message")] * failed
        # Without a tokenizer of its own, the client gives each request's times but not their medians.
        replies = map(Reply, result["output_lens"], result["ttfts"], result["latencies"])
        return float(result["output_throughput"]), list(replies)

    def _load(self, requests: list[Request], users: int) -> Any:
        return self._benchmark(
            task_type=api.TaskType.GENERATION,
            endpoint_type="openai",
            api_url=f"{self._url}/v1/completions",
            base_url=self._url,
            model_id=MODEL_NAME,
            model_name=MODEL_NAME,
            tokenizer=None,  # the server counts the tokens
            input_requests=[
                api.SampleRequest(prompt=prompt, prompt_len=len(prompt), expected_output_len=tokens)
                for prompt, tokens in requests
            ],
            logprobs=None,
            request_rate=math.inf,
            burstiness=1.0,
            disable_tqdm=True,
            num_warmups=0,
            profile=False,
            selected_percentile_metrics=[],
            selected_percentiles=[99.0],
            ignore_eos=True,
            goodput_config_dict={},
            max_concurrency=users,
            lora_modules=None,
            extra_headers=None,
            extra_body={"temperature": 0},
            ready_check_timeout_sec=0,
        )
