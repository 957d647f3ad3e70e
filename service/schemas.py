"""What the bodies of all requests and replies build on. They check types; `make_problem` checks values.

Each room has the schemas of its own subject, and each route those that it alone uses.
"""

from collections.abc import Sequence
from itertools import islice
from operator import attrgetter
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model, model_validator
from pydantic_core import PydanticCustomError

from tilebook.kernels.errors import InputError
from tilebook.service import limits
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import CHOICES, problem_maker
from tilebook.tuner.books.problem import FIELDS, Problem
from tilebook.tuner.books.resolve import Policy, stored_problem
from tilebook.tuner.ops import OPS, OUTLINED

Text = Annotated[str, Field(max_length=limits.MAX_TEXT)]
Label = Annotated[Text, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
ConfigValues = dict[str, bool | int | float | str | None]

_MOST_FIELDS = 64  # more than any request has, and all that a book takes of a config


def _few_fields(fields: object) -> object:
    """pydantic checks a dict's length after its values, and describes each one that is at fault."""
    if isinstance(fields, dict) and len(fields) > _MOST_FIELDS:
        raise PydanticCustomError("too_long", f"may have {_MOST_FIELDS} fields at most, not {len(fields):,}")
    return fields


SentConfig = Annotated[ConfigValues, Field(max_length=_MOST_FIELDS), BeforeValidator(_few_fields)]

EXAMPLE_SHAPE: dict[str, Any] = {"m": 16, "n": 2112, "k": 7168}


def examples(*bodies: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": list(bodies)})


def input_error(details: Any) -> InputError:
    """One of pydantic's complaints as our own error, which names a field such as `queries[3].m`."""
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in details["loc"])
    reasons = {"missing": "is required", "extra_forbidden": "is not a known field"}
    reason = reasons.get(details["type"], details["msg"].replace("Input should", "must"))
    return InputError(path.removeprefix(".")[: limits.MAX_TEXT] or "body", reason)


class Input(BaseModel):
    # A misspelt field that was ignored would quietly tune or answer for another key.
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _spare_the_rest(cls, fields: Any) -> Any:
        """Only the first fault is reported, and pydantic would describe every unknown field. Lists have `fail_fast`."""
        if type(fields) is dict and len(fields) > _MOST_FIELDS:
            known = {name: fields[name] for name in cls.model_fields if name in fields}
            return dict(islice(fields.items(), _MOST_FIELDS)) | known
        return fields

    @classmethod
    def parse(cls, fields: dict[str, Any], *, from_text: bool = False) -> Self:
        try:
            return cls.model_validate(fields, strict=not from_text)
        except ValidationError as error:
            raise input_error(error.errors()[0]) from error


def asked_key(*without: str) -> Any:
    """A base for requests that hold the fields of a key. Null stands for a field's default."""
    fields: dict[str, Any] = {}
    for name, (kind, about) in FIELDS.items():
        value: Any = Annotated[str, Field(max_length=about.max_length)] if kind is str else kind
        if name not in without:
            fields[name] = (value, Field(description=about.help))
            if not about.required:
                fields[name] = (value | None, Field(None, description=about.help))
    return create_model("AskedKey", **fields)


def whole_key(*without: str) -> Any:
    """A base for replies that hold the fields of a key."""
    fields: dict[str, Any] = {name: field.type for name, field in FIELDS.items() if name not in without}
    return create_model("WholeKey", **fields)


choices_of = attrgetter(*CHOICES)


class Shape(Input, asked_key()):  # type: ignore[misc]
    def problem(self, books: Sequence[Book] = ()) -> Problem:
        """It may be of an op whose code this process lacks, if one of `books` has results of that op."""
        if self.op and self.op not in OPS and self.op not in OUTLINED:
            return stored_problem(vars(self), books)
        return problem_maker(*choices_of(self))(self.m, self.n, self.k)


class Query(Shape):
    revision: Text | None = None
    """The revision of the caller's kernel. Defaults to the service's."""
    policy: Policy = "best"
    """`waves` gives the wave rule's choice, whatever has been measured."""


class Output(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Page(Output):
    total: int
    """How many the whole list has. `offset` gives the others."""


class Key(Output, whole_key()):  # type: ignore[misc]
    pass
