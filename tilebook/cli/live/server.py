"""An engine's server on loopback, and the figures of a load on it. This runs in the child process of a `Side`."""

import gc
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from tilebook.cli.live.model import RacedModel, plain_tokens, vocabulary
from tilebook.cli.live.side import OUT_OF_MEMORY, EngineError
from tilebook.cli.live.workload import Load, Traffic, Workload

MODEL_NAME = "raced"
REQUEST_ERRORS = OSError, http.client.HTTPException

_HOST, _PLUGIN = "127.0.0.1", "tilebook_bench"
_WARM_UP_REPLY = 24
_ERROR_LINE = re.compile(r"\b\w*(?:Error|Exception): .*|\berror: .*")
# What the front end raises after the worker's own error, which is the one that names the cause.
_ECHO = re.compile(r"Engine core initialization failed|EngineDeadError|See root cause above|scheduler died")

Request = tuple[list[int], int]
"""A prompt, and the length of its reply."""


class Reply(NamedTuple):
    tokens: int = 0
    first_s: float = 0
    last_s: float = 0
    error: str | None = None


class Server(ABC):
    def __init__(self, model: RacedModel, workload: Workload | Traffic, log: Path, about: dict[str, Any]) -> None:
        self._workload, self._log, self._tokens, self._about = workload, log, plain_tokens(model.config), about
        self._runs = 0
        # The client would go through the operator's proxy and send their key, and the server would ask for one.
        os.environ["no_proxy"] = ",".join(filter(None, [os.getenv("no_proxy") or os.getenv("NO_PROXY"), _HOST]))
        for name in "OPENAI_API_KEY", "VLLM_API_KEY":
            os.environ.pop(name, None)

    @abstractmethod
    def _send(self, requests: list[Request], users: int) -> tuple[float, list[Reply]]:
        """The tokens per second, and each reply."""

    def warm_up(self) -> None:
        gc.freeze()  # a collection that walks all of torch would stall every stream
        assert isinstance(self._workload, Traffic)  # a `Stepper` has a warm-up of its own
        for load in self._workload.loads:
            self.run(load._replace(requests=2 * load.users, tokens_out=min(load.tokens_out, _WARM_UP_REPLY)))

    def about(self) -> dict[str, Any]:
        return self._about

    def run(self, load: Load) -> dict[str, float]:
        logged = self._log.stat().st_size
        self._runs += 1
        opener = self._tokens[self._runs % len(self._tokens)]  # so that a prefix cache never knows a prompt
        requests = [([opener, *prompt[1:]], tokens) for prompt, tokens in load.draw(self._tokens)]
        tokens_per_s, replies = self._send(requests, load.users)
        if errors := [reply.error for reply in replies if reply.error]:
            raise self._failure(f"{len(errors)} of {len(requests)} requests failed, with {errors[0]}", since=logged)
        if [reply.tokens for reply in replies] != [tokens for _, tokens in requests]:  # as by a broken stream
            raise self._failure("some replies were cut short", since=logged)
        return {
            "tokens_per_s": tokens_per_s,
            "ttft_ms": 1e3 * median(reply.first_s for reply in replies),
            "tpot_ms": 1e3 * median((reply.last_s - reply.first_s) / (reply.tokens - 1) for reply in replies),
        }

    def _start(self, command: list[str], arguments: dict[str, Any], variables: Mapping[str, str]) -> None:
        port, began = free_port(), time.monotonic()
        flags = serve_flags(arguments | {"served_model_name": MODEL_NAME, "host": _HOST, "port": port})
        self._url, environment = f"http://{_HOST}:{port}", {**os.environ, **variables}
        process = subprocess.Popen([sys.executable, *command, *flags], env=environment, stdin=subprocess.DEVNULL)
        while not self._is_healthy():
            with suppress(subprocess.TimeoutExpired):
                raise self._failure(f"its server ended with status {process.wait(0.25)}", since=0)
        self._about["start_s"] = time.monotonic() - began

    def _is_healthy(self) -> bool:
        with suppress(*REQUEST_ERRORS), urllib.request.urlopen(f"{self._url}/health", timeout=1):
            return True
        return False

    def _open(self, path: str, body: dict[str, Any] | None) -> Any:
        data = None if body is None else json.dumps({"model": MODEL_NAME, **body}).encode()
        request = urllib.request.Request(self._url + path, data, {"Content-Type": "application/json"})
        return urllib.request.urlopen(request)

    def _ask(self, path: str, **body: object) -> Any:
        """A POST, or without a body a GET."""
        logged = self._log.stat().st_size
        try:
            with self._open(path, body or None) as reply:
                return json.load(reply)
        except REQUEST_ERRORS as error:
            raise self._failure(f"a request to {path} failed, with {error}", since=logged) from error

    def _failure(self, what: str, since: int) -> EngineError:
        """With the cause that the server has logged after that many bytes. Earlier errors there may be harmless."""
        logged = self._log.read_bytes()[since:].decode(errors="replace")
        causes = [line for line in _ERROR_LINE.findall(logged) if not _ECHO.search(line)]
        causes = list(filter(OUT_OF_MEMORY.search, causes)) or causes
        return EngineError(": ".join([what, *causes[-1:]]))


def serve_flags(arguments: dict[str, Any]) -> Iterator[str]:
    """An engine's arguments, as its server's command spells them."""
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


def write_plugin(folder: Path, group: str, allow_list: str, module: str, call: str) -> dict[str, str]:
    """Writes a plug-in that makes this call in every process of a server, and gives the variables that lead to it."""
    # vLLM only logs a plug-in that fails to import, and would go on with its own dummy weights. A failed call stops it.
    (folder / f"{_PLUGIN}.py").write_text(f"def register():\n    import {module} as module\n    module.{call}\n")
    (info := folder / f"{_PLUGIN}-0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {_PLUGIN}\nVersion: 0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n{_PLUGIN} = {_PLUGIN}:register\n")
    variables = {"PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))}
    if (allowed := os.environ.get(allow_list)) is not None:
        variables[allow_list] = f"{allowed},{_PLUGIN}"
    return variables


def write_tokenizer(parent: Path, model: RacedModel) -> Path:
    """It has a word for each id, so that the server turns its replies into text as it does for any model."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = {f"t{at}": at for at in range(vocabulary(model.config))}
    tokenizer = Tokenizer(models.WordLevel(words, unk_token="t0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    (folder := parent / "tokenizer").mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "t0"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder
