"""The flags that several commands share."""

from typing import Annotated

import typer

_MODEL_HELP = "A config.json, a folder that holds one, or a Hugging Face id."

Model = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP)]
OptionalModel = Annotated[str | None, typer.Argument(metavar="MODEL", help=_MODEL_HELP)]
Tp = Annotated[int, typer.Option(min=1, help="GPUs that share each layer (tensor parallelism).")]
Ep = Annotated[int, typer.Option(min=1, help="GPUs that share the experts (expert parallelism).")]
ExtraExperts = Annotated[int, typer.Option(min=0, help="Experts that each GPU holds beyond its share.")]
SkipMisaligned = Annotated[
    bool, typer.Option("--skip-misaligned", help="Leave out the layers whose shards do not fit the fp8 blocks.")
]

Groups = Annotated[int | None, typer.Option(help="Weight matrices of a grouped GEMM.")]
Dtype = Annotated[str | None, typer.Option(help="The input type. Default: the op's own.")]
GpuName = Annotated[
    str | None,
    typer.Option(help="A device name, h100 or h200. Default: TILEBOOK_GPU, else the service's or this machine's GPU."),
]
NumSms = Annotated[int | None, typer.Option(help="The most SMs that a kernel may use. Default: all.")]
Space = Annotated[str | None, typer.Option(help="The family of configs: full, classic or triton.")]
Timing = Annotated[str | None, typer.Option(help="chained (the default) or plain.")]

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Limit = Annotated[int, typer.Option(min=1, max=200, help="How many to list.")]
