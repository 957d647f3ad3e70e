"""CUDA C++ as its tokens, with one space between them."""

import functools
import re

_LITERAL = r"""R"(?P<fence>[^\s()\\]*)\((?s:.*?)\)(?P=fence)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_NUMBER = r"\.?\d(?:[eEpP][+-]|'\w|[\w.])*"  # matched whole, since 1'000 starts no literal
_COMMENT = re.compile(rf"(?P<comment>//.*|/\*(?s:.*?)\*/)|{_LITERAL}|{_NUMBER}|\w+")
# A macro's name keeps a bracket that touches it, which is what gives the macro parameters.
_TOKEN = re.compile(
    rf"^\s*#\s*define\s+\w+\(|{_LITERAL}|{_NUMBER}|\w+|<=>|<<=?|>>=?|->\*?|\.\.\.|::|##|\+\+|--|&&|\|\||[-+*/%&|^!=<>]=|\S"
)


def plain_cuda(text: str) -> str:
    """Of all line breaks it keeps those around a directive, which the preprocessor reads."""
    text = text.replace("\\\n", "")
    if "//" in text or "/*" in text:
        text = _COMMENT.sub(lambda match: " " if match["comment"] else match[0], text)
    return "".join(map(_plain_line, text.split("\n")))


@functools.cache  # the generated headers of a kernel have most lines in common
def _plain_line(line: str) -> str:
    tokens = "".join(f"{match[0]} " for match in _TOKEN.finditer(line))
    if not line.lstrip().startswith("#"):
        return tokens
    return "\n" + re.sub(r"^\s*#\s*define\s+", "# define ", tokens) + "\n"
