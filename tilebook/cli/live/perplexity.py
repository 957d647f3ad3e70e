"""The text on which trained weights are judged, and their perplexity on it."""

import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, NamedTuple

from tilebook.kernels.errors import InputError

PASSAGE_TOKENS = 512
_MAX_BYTES = 4 << 20


class Text(NamedTuple):
    name: str
    content: str
    max_tokens: int | None = None

    def passages(self, tokens: Sequence[int]) -> list[list[int]]:
        """Cuts the content's tokens into prompts. The first token of a prompt gets no probability."""
        tokens = tokens[: self.max_tokens]
        if len(tokens) < 2:
            raise InputError("text", f"{self.name} has fewer than two tokens")
        return [list(tokens[at : at + PASSAGE_TOKENS]) for at in range(0, len(tokens) - 1, PASSAGE_TOKENS)]


def default_text() -> Text:
    """It comes with Python, so it needs no download, and it differs a little between Python's releases."""
    words = " ".join(text for _, text in sorted(topics.items())).split()
    return Text("Python's language reference", " ".join(words)[:60_000], max_tokens=8192)


def read_text(file: Path) -> Text:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            content = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError("text", f"cannot read {file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError("text", f"{file} is not UTF-8 text; save it as that") from error
    if "\0" in content:
        raise InputError("text", f"{file} is not UTF-8 text; save it as that")
    if len(content.encode()) > _MAX_BYTES:
        raise InputError("text", f"{file} is over {_MAX_BYTES >> 20} MiB")
    if not content.strip():
        raise InputError("text", f"{file} is empty")
    return Text(file.name, content)


def prompt_logprobs(outputs: Iterable[Any]) -> list[float]:
    """Of what `vllm.LLM.generate` returns under `prompt_logprobs=0`."""
    return [
        float(step[token].logprob)
        for output in outputs
        for token, step in zip(output.prompt_token_ids[1:], output.prompt_logprobs[1:], strict=True)
    ]


def perplexity(logprobs: Iterable[float]) -> float:
    """From the log-probability of each token, given those before it."""
    try:
        return math.exp(-statistics.fmean(logprobs))
    except OverflowError:
        return math.inf
