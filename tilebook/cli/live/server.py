"""One `vllm serve`, and the client of `vllm bench serve` that loads it. This runs in the child process of a `Side`.

The client is called here, and not as a command, since each new process would take seconds to import vLLM.
"""

import asyncio
import gc
import json
import math
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

from tilebook.cli.live import stand_ins
from tilebook.cli.live.model import RacedModel, plain_tokens, vocabulary
from tilebook.cli.live.perplexity import Text
from tilebook.cli.live.side import OUT_OF_MEMORY, EngineError
from tilebook.cli.live.stack import stack
from tilebook.cli.live.workload import Load, Traffic
from tilebook.client.engines.vllm import api

_HOST, _NAME = "127.0.0.1", "raced"
_WARM_UP_REPLY = 24
_ERROR_LINE = re.compile(r"\b\w*(?:Error|Exception): .*|\berror: .*")
# What the front end raises after the worker's own error, which is the one that names the cause.
_ECHO = re.compile(r"Engine core initialization failed|EngineDeadError|See root cause above")


class Server:
    def __init__(
        self, model: RacedModel, arguments: dict[str, Any], traffic: Traffic, scratch: Path, log: Path
    ) -> None:
        self._traffic, self._log, self._tokens, self._runs = traffic, log, plain_tokens(model.config), 0
        # The client would go through the operator's proxy and send their key, and the server would ask for one.
        os.environ["no_proxy"] = ",".join(filter(None, [os.getenv("no_proxy") or os.getenv("NO_PROXY"), _HOST]))
        for name in "OPENAI_API_KEY", "VLLM_API_KEY":
            os.environ.pop(name, None)
        environment, port = dict(os.environ), free_port()
        if model.seeded:
            environment |= stand_ins.as_plugin(model.tp, scratch)
            arguments = {
                "tokenizer": str(_write_tokenizer(scratch / "tokenizer", vocabulary(model.config)))
            } | arguments
        flags = serve_flags(arguments | {"served_model_name": _NAME, "host": _HOST, "port": port})
        self._url, self._about, self._benchmark = f"http://{_HOST}:{port}", stack(), api.benchmark
        began, command = time.monotonic(), [sys.executable, *api.SERVE, str(model.folder), *flags]
        self._process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)
        while not self._is_healthy():
            with suppress(subprocess.TimeoutExpired):
                raise self._failure(f"its server ended with status {self._process.wait(0.25)}", since=0)
        self._about["start_s"] = time.monotonic() - began

    def warm_up(self) -> None:
        gc.freeze()  # as the command does: a collection that walks all of torch would stall every stream
        for load in self._traffic.loads:
            self.run(load._replace(requests=2 * load.users, tokens_out=min(load.tokens_out, _WARM_UP_REPLY)))

    def about(self) -> dict[str, Any]:
        return self._about

    def run(self, load: Load) -> dict[str, float]:
        drawn, logged = load.draw(self._tokens), self._log.stat().st_size
        self._runs += 1
        opener = self._tokens[self._runs % len(self._tokens)]  # so that a prefix cache never knows a prompt
        requests = [
            api.SampleRequest(prompt=[opener, *prompt[1:]], prompt_len=len(prompt), expected_output_len=reply)
            for prompt, reply in drawn
        ]
        result = asyncio.run(self._send(requests, load.users))
        if result["completed"] < len(requests):
            errors = [error.strip().splitlines()[-1] for error in result["errors"] if error.strip()]
            failed = f"{len(requests) - result['completed']} of {len(requests)} requests failed"
            raise self._failure(", with ".join([failed, *errors[:1]]), since=logged)
        if result["output_lens"] != [reply for _, reply in drawn]:  # the client counts a broken stream as a success
            raise self._failure("some replies were cut short", since=logged)
        # Without a tokenizer of its own, the client gives each request's times but not their medians.
        times = zip(result["ttfts"], result["latencies"], result["output_lens"], strict=True)
        return {
            "tokens_per_s": float(result["output_throughput"]),
            "ttft_ms": 1e3 * median(result["ttfts"]),
            "tpot_ms": 1e3 * median((last - first) / (count - 1) for first, last, count in times),
        }

    def text_logprobs(self, text: Text) -> list[float]:
        logprobs = []
        for passage in text.passages(self._post("/tokenize", prompt=text.content)["tokens"]):
            reply = self._post("/v1/completions", prompt=passage, max_tokens=1, temperature=0, prompt_logprobs=0)
            steps = zip(passage[1:], reply["choices"][0]["prompt_logprobs"][1:], strict=True)
            logprobs += [float(step[str(token)]["logprob"]) for token, step in steps]
        return logprobs

    def _send(self, requests: list[Any], users: int) -> Any:
        return self._benchmark(
            task_type=api.TaskType.GENERATION,
            endpoint_type="openai",
            api_url=f"{self._url}/v1/completions",
            base_url=self._url,
            model_id=_NAME,
            model_name=_NAME,
            tokenizer=None,  # the server counts the tokens
            input_requests=requests,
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

    def _is_healthy(self) -> bool:
        with suppress(OSError), urllib.request.urlopen(f"{self._url}/health", timeout=1):
            return True
        return False

    def _post(self, path: str, **body: object) -> Any:
        data, logged = json.dumps({"model": _NAME, **body}).encode(), self._log.stat().st_size
        request = urllib.request.Request(self._url + path, data, {"Content-Type": "application/json"})
        try:
            with urllib.request.urlopen(request) as reply:
                return json.load(reply)
        except OSError as error:
            raise self._failure(f"a request to {path} failed, with {error}", since=logged) from error

    def _failure(self, what: str, since: int) -> EngineError:
        """With the cause that the server has logged after that many bytes. Earlier errors there may be harmless."""
        logged = self._log.read_bytes()[since:].decode(errors="replace")
        causes = [line for line in _ERROR_LINE.findall(logged) if not _ECHO.search(line)]
        causes = list(filter(OUT_OF_MEMORY.search, causes)) or causes
        return EngineError(": ".join([what, *causes[-1:]]))


def serve_flags(arguments: dict[str, Any]) -> Iterator[str]:
    """The arguments of `vllm.LLM`, as `vllm serve` spells them."""
    for name, value in arguments.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield f"--{flag}"
            yield from map(_spelled, value if isinstance(value, list) else [value])


def _spelled(value: object) -> str:
    if isinstance(value, float) and value.is_integer():  # JSON reads 8e9 as a float
        return str(int(value))
    return json.dumps(value) if isinstance(value, dict) else str(value)


def free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _write_tokenizer(folder: Path, size: int) -> Path:
    """It has a word for each id, so that the server turns its replies into text as it does for any model."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({f"t{at}": at for at in range(size)}, unk_token="t0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "t0"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder
