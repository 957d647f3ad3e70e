"""The flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from tilebook.kernels.errors import InputError
from tilebook.tuner.books.problem import FIELDS
from tilebook.tuner.ops import OPS, invariance

_MODEL_HELP = "A config.json, a folder that holds one, or a Hugging Face id."

Model = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP)]
OptionalModel = Annotated[str | None, typer.Argument(metavar="MODEL", help=_MODEL_HELP)]
Tp = Annotated[int, typer.Option(min=1, help="GPUs that share each layer (tensor parallelism).")]
Ep = Annotated[int, typer.Option(min=1, help="GPUs that share the experts (expert parallelism).")]
Dp = Annotated[
    int | None,
    typer.Option(
        min=1, help="Groups of tp GPUs with batches of their own, which all share the experts: ep is tp x dp."
    ),
]
Format = Annotated[str, typer.Option(help="auto takes the checkpoint's. block or rowwise plans the model in that fp8.")]
Engine = Annotated[str, typer.Option(help="Whose plug-in will run it: vllm or sglang.")]
ExtraExperts = Annotated[int, typer.Option(min=0, help="Experts that each GPU holds beyond its share.")]
SkipMisaligned = Annotated[
    bool, typer.Option("--skip-misaligned", help="Leave out the layers whose shards do not fit the fp8 blocks.")
]

GpuName = Annotated[str | None, typer.Option(help=FIELDS["gpu"].about.help)]
Timing = Annotated[str | None, typer.Option(help=FIELDS["timing"].about.help)]

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Limit = Annotated[int, typer.Option(min=1, max=200, help="How many to list.")]


def sizes(field: str, text: str, limit: int) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and len(part) < 10 and 1 <= int(part) <= limit for part in parts):
        raise InputError(field, f"must be numbers from 1 to {limit:,} with commas between them, not {text[:80]!r}")
    return list(dict.fromkeys(map(int, parts)))


def with_own_space(key: dict[str, Any]) -> dict[str, Any]:
    """Where no space is named, the one that a server with these settings asks for."""
    op = key.get("op")
    covered = not op or (op in OPS and OPS[op].can_be_invariant)
    return key | {"space": invariance.INVARIANT} if covered and not key.get("space") and invariance.is_on() else key


def key_flags(*without: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command a flag for each field of a key, in the place of its parameter `key`, which gets their values."""
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if about.required else None,
            annotation=Annotated[kind if about.required else kind | None, typer.Option(help=about.help)],
        )
        for name, (kind, about) in FIELDS.items()
        if name not in without
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            key = {flag.name: arguments.pop(flag.name) for flag in flags}
            command(key=key, **arguments)

        own = inspect.signature(command).parameters.values()
        parameters = [each for parameter in own for each in (flags if parameter.name == "key" else [parameter])]
        vars(with_flags)["__signature__"] = inspect.Signature(parameters)
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate
