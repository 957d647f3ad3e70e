"""A Triton function and all that it refers to, as one text.

The text is the same on every version of Python, which `ast.dump`, `ast.unparse` and `tokenize` do not promise.
"""

import ast
import functools
import importlib.util
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

_IGNORED_FIELDS = frozenset({"ctx", "kind", "type_comment"})


class _Module(NamedTuple):
    imports: dict[str, str]
    """The dotted name that each imported name stands for."""
    definitions: dict[str, list[ast.stmt]]
    """The statements that set each of its own names."""


@functools.cache
def plain_python(function: str) -> str:
    """Takes `module:function`. Follows the constants and functions that it uses through the modules of its package.

    They are numbered as they are met, so neither their names nor the modules that hold them matter.
    """
    module, _, name = function.partition(":")
    if name not in _parse(module).definitions:
        raise LookupError(f"{module} does not define {name}")
    writer = _Writer(module.partition(".")[0])
    writer.reference(module, [name])
    return "\n".join([name, *writer.texts.values()])


class _Writer:
    def __init__(self, package: str) -> None:
        self._package = package
        self.texts: dict[tuple[str, str], str] = {}

    def reference(self, module: str, path: list[str]) -> str:
        """What stands for the dotted name `path`, where that module uses it."""
        (name, *rest), (imports, definitions) = path, _parse(module)
        if name in definitions:
            if rest and (member := _literal_member(definitions[name], rest[0])):
                return ".".join([self._write(member, module, frozenset()), *rest[1:]])
            if (module, name) not in self.texts:
                self.texts[module, name] = ""  # takes its number now, since it may refer to itself
                self.texts[module, name] = self._write(definitions[name], module, frozenset())
            return ".".join([f"#{list(self.texts).index((module, name))}", *rest])
        return self._imported([*imports[name].split("."), *rest]) if name in imports else ".".join(path)

    def _imported(self, path: list[str]) -> str:
        if path[0] != self._package:
            return ".".join(path)  # the compiler's version covers Triton's own functions
        for at in range(1, len(path)):
            module = ".".join(path[:at])
            if not (_is_package(module) and importlib.util.find_spec(f"{module}.{path[at]}")):
                return self.reference(module, path[at:])
        raise LookupError(f"a kernel must name what it takes from {'.'.join(path)}")

    def _write(self, node: object, module: str, local: frozenset[str]) -> str:
        if isinstance(node, list):
            return f"[{','.join(self._write(each, module, local) for each in node if not _is_docstring(each))}]"
        if not isinstance(node, ast.AST):
            return ascii(node)
        if path := _dotted(node):
            return ".".join(path) if path[0] in local else self.reference(module, path)
        fields = dict(ast.iter_fields(node))
        inside = local
        if isinstance(node, ast.FunctionDef):
            del fields["name"]
            inside = local | _names_set(node) | {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
        elif isinstance(node, ast.JoinedStr):  # some versions of Python put empty texts between its parts
            fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
        # A later Python's new fields are empty in code that an earlier one can read.
        parts = (
            f"{field}={self._write(value, module, inside if field == 'body' else local)}"
            for field, value in sorted(fields.items())
            if field not in _IGNORED_FIELDS and value is not None and value != []
        )
        return f"{type(node).__name__}({','.join(parts)})"


@functools.cache
def _parse(module: str) -> _Module:
    spec = importlib.util.find_spec(module)
    if spec is None:
        raise LookupError(f"there is no module {module}")
    tree = ast.parse(Path(spec.origin).read_bytes() if spec.origin else "")
    imports: dict[str, str] = {}
    definitions: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            definitions[statement.name].append(statement)
            continue
        for name in _names_set(statement):
            definitions[name].append(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name("." * node.level + (node.module or ""), spec.parent)
                imports |= {alias.asname or alias.name: f"{source}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    first = alias.name.partition(".")[0]
                    imports[alias.asname or first] = alias.name if alias.asname else first
    return _Module(imports, dict(definitions))


def _is_package(module: str) -> bool:
    spec = importlib.util.find_spec(module)
    return spec is not None and spec.submodule_search_locations is not None


def _names_set(tree: ast.AST) -> set[str]:
    """Setting an item or an attribute counts as setting the name in front of it."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node is not tree:
            names.add(node.name)
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            while isinstance(node, ast.Subscript | ast.Attribute):
                node = node.value
            if isinstance(node, ast.Name):
                names.add(node.id)
    return names


def _dotted(node: ast.AST) -> list[str] | None:
    if isinstance(node, ast.Attribute) and (path := _dotted(node.value)):
        return [*path, node.attr]
    return [node.id] if isinstance(node, ast.Name) else None


def _literal_member(definition: list[ast.stmt], name: str) -> ast.Constant | None:
    """The value of such as `Kind.MASKED`, to which the rest of its class makes no difference."""
    match definition:
        case [ast.ClassDef(body=body)]:
            match [each for each in body if name in _names_set(each)]:
                case [ast.Assign(value=ast.Constant() as value)]:
                    return value
    return None


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
