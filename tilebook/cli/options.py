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
Tp = Annotated[int, typer.Option(min=1, help="The tensor parallel size of the server.")]
Ep = Annotated[int, typer.Option(min=1, help="The expert parallel size: each GPU holds 1/ep of the experts.")]
Dp = Annotated[
    int | None,
    typer.Option(min=1, help="The data parallel size. All replicas share the experts, so ep becomes tp x dp."),
]
_FORMAT_HELP = "auto uses the checkpoint's weight formats. Give block or rowwise if it is quantized to fp8 as it loads."
Format = Annotated[str, typer.Option(help=_FORMAT_HELP)]
Engine = Annotated[str, typer.Option(help="The engine that will serve the model: vllm or sglang.")]
ExtraExperts = Annotated[int, typer.Option(min=0, help="Extra experts on each GPU, such as a load balancer's.")]
SkipMisaligned = Annotated[
    bool, typer.Option("--skip-misaligned", help="Skip the layers whose shards do not fit the scale blocks.")
]

GpuName = Annotated[str | None, typer.Option(help=FIELDS["gpu"].about.help)]
Timing = Annotated[str | None, typer.Option(help=FIELDS["timing"].about.help)]

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Limit = Annotated[int, typer.Option(min=1, max=200, help="The most items to list.")]
Offset = Annotated[int, typer.Option(min=0, max=(1 << 31) - 1000, help="How many items to skip, to get a later page.")]


def sizes(field: str, text: str, limit: int) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and len(part) < 10 and 1 <= int(part) <= limit for part in parts):
        raise InputError(field, f"must be numbers from 1 to {limit:,} with commas between them, not {text[:80]!r}")
    return list(dict.fromkeys(map(int, parts)))


def pass_on(context: typer.Context) -> None:
    """Gives a subcommand the flags that stand in front of it, as in `books --json history`."""
    given = {
        each.name: value for each in context.command.params if (value := context.params[each.name]) != each.default
    }
    context.default_map = {str(context.invoked_subcommand): given}


def with_own_space(key: dict[str, Any], default_op: str | None = None) -> dict[str, Any]:
    """Where no space is named, the one that a server with these settings asks for."""
    op = key.get("op") or default_op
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
