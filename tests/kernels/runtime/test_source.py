"""Which differences between two Triton sources count."""

import sys
import uuid

import pytest

from tilebook.kernels.revisions import digest_of
from tilebook.kernels.runtime.triton_source import plain_python


@pytest.fixture
def plain(tmp_path, monkeypatch):
    """Of the function `f` in the module `kernel`, in a new package of these modules, which they call PACKAGE."""

    def plain(**modules):
        package = f"package_{uuid.uuid4().hex}"
        (tmp_path / package).mkdir()
        for name, text in ({"__init__": ""} | modules).items():
            (tmp_path / package / f"{name}.py").write_text(text.replace("PACKAGE", package))
        monkeypatch.syspath_prepend(tmp_path)
        text = plain_python(f"{package}.kernel:f")
        assert f"{package}.kernel" not in sys.modules
        return text

    return plain


@pytest.mark.parametrize(
    ("imports", "use"),
    [
        ("from PACKAGE.sizes import N", "N"),
        ("from PACKAGE.sizes import N as M", "M"),
        ("from PACKAGE import sizes", "sizes.N"),
        ("import PACKAGE.sizes", "PACKAGE.sizes.N"),
        ("import PACKAGE.sizes as s", "s.N"),
        ("from .sizes import N", "N"),
        ("from PACKAGE import N", "N"),
    ],
)
def test_a_constant_is_followed_however_it_is_imported(plain, imports, use):
    modules = {"kernel": f"{imports}\ndef f(): return {use}", "__init__": "from PACKAGE.sizes import N"}
    own = plain(kernel="A = 4\nN = 2 * A\ndef f(): return N")
    assert plain(**modules, sizes="A = 4\nN = 2 * A\nUNUSED = 1") == own
    assert plain(**modules, sizes="A = 5\nN = 2 * A") != own


@pytest.mark.parametrize(
    "template",
    [
        "T = [0]\nT[0] = {}\ndef f(): return T",
        "N = 1\nif True:\n    N += {}\ndef f(): return N",
        "N = {}\ndef f(N=N): return N",
        "def g(): return f() + {}\ndef f(): return g()",
        "class K:\n    A = {}\n    B = A + 1\ndef f(): return K.B",
        "def f(x: {}): return x",
    ],
)
def test_python_differs(plain, template):
    assert plain(kernel=template.format(1)) != plain(kernel=template.format(2))


def test_a_local_name_hides_a_constant(plain):
    assert plain(kernel="n = 1\ndef f(n): return n") == plain(kernel="n = 2\ndef f(n): return n")


def test_syntax_that_versions_of_python_parse_differently_has_one_text(plain):
    kernel = (
        "def f(x, /, *, y=u'\\U0001fae8'):\n    class C: pass\n    return f'{x!r:>{y}}' f'{y:{x}}', x[1:], {**y}, g()"
    )
    assert digest_of(plain(kernel=kernel))[:12] == "d5e6968d18c9"


def test_a_missing_kernel_is_named(plain):
    with pytest.raises(LookupError, match="does not define f"):
        plain(kernel="def g(): pass")
