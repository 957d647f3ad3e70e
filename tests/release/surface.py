"""Lists what programs can rely on, from the package, the command line and the service's OpenAPI document.

Each part, such as one function, has what it `offers` and what it `requires` of its caller. A later release may offer
more and require less.
"""

import dataclasses
import importlib
import inspect
import typing

import typer

from tilebook.cli import app

_PROTOCOL = ("__call__", "__enter__", "__exit__", "__getattr__", "__getitem__", "__iter__")


def broken(before, now):
    """What a program that was written against `before` would trip on."""
    faults = [f"{name} is gone" for name in before if name not in now]
    for name in before.keys() & now.keys():
        faults += [f"{name} lost: {fact}" for fact in before[name]["offers"] if fact not in now[name]["offers"]]
        faults += [f"{name} now requires {need}" for need in now[name]["requires"] - set(before[name]["requires"])]
    return sorted(faults)


def _part(parts, name):
    return parts.setdefault(name, {"offers": set(), "requires": set()})


def exports():
    parts = {}
    for module in map(importlib.import_module, ("tilebook", "tilebook.deep_gemm")):
        for name in module.__all__:
            value = getattr(module, name)
            (_add_class if inspect.isclass(value) else _add_function)(parts, f"{module.__name__}.{name}", value)
    return parts


def _is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("tilebook.")


def _add_class(parts, name, cls):
    # The classes in between are free to change, so long as the same `except` catches an error.
    public = importlib.import_module("tilebook").__all__
    bases = [base.__name__ for base in cls.__mro__[1:] if not _is_ours(base) or base.__name__ in public]
    _part(parts, name)["offers"] |= {f"is a {base}" for base in bases}
    if _is_ours(cls.__init__):
        _add_function(parts, f"{name}.__init__", cls.__init__)
    for member, value in _members(cls).items():
        _part(parts, name)["offers"].add(f".{member}")
        if inspect.isfunction(value):
            _add_function(parts, f"{name}.{member}", value)


def _members(cls):
    return {
        name: value
        for base in reversed(cls.__mro__)
        if _is_ours(base)
        for name, value in vars(base).items()
        if (name in _PROTOCOL or not name.startswith("_")) and (inspect.isfunction(value) or type(value) is property)
    }


def _add_function(parts, name, function):
    part, signature = _part(parts, name), inspect.signature(function)
    for index, parameter in enumerate(signature.parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            part["offers"].add(f"any {parameter.kind.description} argument")
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            part["offers"].add(f"{parameter.name} at {index}")
        if parameter.kind != parameter.POSITIONAL_ONLY:
            part["offers"].add(f"{parameter.name} by name")
        if parameter.default is parameter.empty:
            part["requires"].add(parameter.name)
        else:
            part["offers"].add(f"{parameter.name} = {parameter.default!r}")
    returned = signature.return_annotation
    # A name in quotes is that of another library's type, which is imported only for the type checker.
    if not isinstance(returned, str):
        part["offers"] |= {f"returns .{field}" for field in _fields(returned)}


def _fields(annotation):
    """Those of our own types within an annotation. The types' names are not exported, so they may change."""
    if arguments := typing.get_args(annotation):
        return {field for argument in arguments for field in _fields(argument)}
    if not (inspect.isclass(annotation) and _is_ours(annotation)):
        return set()
    if dataclasses.is_dataclass(annotation):
        return {field.name for field in dataclasses.fields(annotation)} | _members(annotation).keys()
    return {*getattr(annotation, "_fields", ()), *_members(annotation)}


def commands():
    parts = {}
    _add_command(parts, "tilebook", typer.main.get_command(app))
    return parts


def _add_command(parts, name, command):
    part = _part(parts, name)
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        is_argument = parameter in arguments
        names = [f"argument {arguments.index(parameter)}"] if is_argument else parameter.opts + parameter.secondary_opts
        for spelling in names:
            part["offers"].add(f"{spelling} {'alone' if getattr(parameter, 'is_flag', False) else 'with a value'}")
            part["offers"] |= {f"{spelling} {choice}" for choice in parameter.type_descriptor.choices or ()}
            if parameter.multiple or parameter.nargs == -1:
                part["offers"].add(f"{spelling} many times")
            if parameter.required:
                part["requires"].add(spelling)
            elif parameter.default is not None:
                part["offers"].add(f"{spelling} = {parameter.default}")
    if not hasattr(command, "commands") or command.invoke_without_command:
        part["offers"].add("runs by itself")
    for word, subcommand in getattr(command, "commands", {}).items():
        _add_command(parts, f"{name} {word}", subcommand)


def routes(openapi):
    parts, schemas = {}, openapi["components"]["schemas"]

    def add(name, field, schema, *, sent):
        """An object within a body is a part of its own, so that a new optional one may have required fields."""
        part = _part(parts, name)
        if "$ref" in schema:
            schema = schemas[schema["$ref"].rpartition("/")[2]] | schema
        for choice in schema.get("anyOf", ()):
            add(name, field, choice, sent=sent)
        # A reply that is never null any more breaks nobody.
        if "type" in schema and (sent or schema["type"] != "null"):
            part["offers"].add(f"{field}: {schema['type']}")
        if sent:
            part["offers"] |= {f"{field} may be {value}" for value in schema.get("enum", ())}
            if schema.get("default") is not None:
                part["offers"].add(f"{field} = {schema['default']}")
        if "items" in schema:
            add(name, f"{field}[]", schema["items"], sent=sent)
        for key, inner in schema.get("properties", {}).items():
            add(f"{name} {field}", key, inner, sent=sent)
            if sent and key in schema.get("required", ()):
                parts[f"{name} {field}"]["requires"].add(key)

    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            name = f"{method.upper()} {path}"
            part, body = _part(parts, name), operation.get("requestBody", {})
            for parameter in operation.get("parameters", ()):
                add(name, field := f"{parameter['in']} {parameter['name']}", parameter["schema"], sent=True)
                if parameter.get("required"):
                    part["requires"].add(field)
            if body.get("required"):
                part["requires"].add("body")
            for content in body.get("content", {}).values():
                add(name, "body", content["schema"], sent=True)
            for status, reply in operation["responses"].items():
                part["offers"].add(f"reply {status}")
                for content in reply.get("content", {}).values():
                    add(name, f"reply {status}", content["schema"], sent=False)
    return parts
