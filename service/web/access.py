"""Who may do what. A route that is not named here and is not a GET needs the full token."""

import functools
import hmac
import ipaddress
import re
from enum import IntEnum
from typing import Literal

from pydantic import SecretStr
from starlette.types import ASGIApp, Receive, Scope, Send

from tilebook.kernels.errors import InputError
from tilebook.service.schemas import Output
from tilebook.service.settings import Settings
from tilebook.service.web.refusals import refusal

# These hold no data, and neither a health probe nor a browser's address bar can send a token.
_OPEN_PATHS = frozenset({"/", "/healthz", "/docs", "/openapi.json", "/v1/access"})
_OPEN_FOLDER = "/static/"
_POSTS_THAT_READ = re.compile(r"/v1/config/batch|/v1/plan|/v1/book/unknown|/v1/books/[^/]+/coverage")
_POSTS_THAT_REPORT = frozenset({"/v1/misses", "/v1/deployments"})
_HOST_AND_PORT = re.compile(rb"(?:\[(.+)\]|([^:]+))(?::\d*)?")


class _Level(IntEnum):
    ANYONE = 0
    READER = 1
    OWNER = 2


class Rights(Output):
    token: Literal["unneeded", "missing", "wrong", "read", "full"]
    """`unneeded` on a service that has none."""
    may_read: bool
    may_write: bool


class Access:
    def __init__(self, settings: Settings) -> None:
        self._token = _secret("TILEBOOK_TOKEN", settings.token)
        self._read_token = _secret("TILEBOOK_READ_TOKEN", settings.read_token)
        self._reads = _Level.ANYONE if settings.public_reads else _Level.READER
        if self._read_token and not self._token:
            raise InputError("TILEBOOK_READ_TOKEN", "protects nothing unless TILEBOOK_TOKEN is set too")
        if self._token and self._token == self._read_token:
            raise InputError("TILEBOOK_READ_TOKEN", "must differ from TILEBOOK_TOKEN, which allows everything")

    def check_host(self, host: str) -> None:
        if not self._token and not _is_loopback(host):
            raise InputError("host", f"{host!r} is not a loopback address, so set TILEBOOK_TOKEN to serve on it")

    def guard(self, app: ASGIApp) -> ASGIApp:
        """Middleware, so that a refused body is never read and no new route can forget to check."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            await (check(scope) or app)(scope, receive, send)

        check = self._refusal if self._token else _refusal_of_other_sites
        return guarded

    def rights(self, scope: Scope) -> Rights:
        if not self._token:
            return Rights(token="unneeded", may_read=True, may_write=True)
        held, offered = self._held(scope)
        may_write = held == _Level.OWNER
        return Rights(
            token="full" if may_write else "read" if held else "wrong" if offered else "missing",
            may_read=held >= self._reads,
            may_write=may_write,
        )

    def may_queue(self, scope: Scope) -> bool:
        """Whether the caller's lookups count as misses, which GPUs then tune. Public reads do not allow that."""
        return not self._token or self._held(scope)[0] >= _Level.READER

    def _held(self, scope: Scope) -> tuple[_Level, bool]:
        """With whether a token was offered at all."""
        scheme, _, offered = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return self._level_of(offered.strip()) if scheme.lower() == b"bearer" else _Level.ANYONE, bool(offered)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        if scope["type"] == "lifespan" or not (needed := self._needed(scope.get("method"), scope["path"])):
            return None
        held, offered = self._held(scope)
        if held >= needed:
            return None
        if held:
            return refusal(403, "token", "allows only reads and misses; this needs the service's TILEBOOK_TOKEN")
        problem = "is not one of this service's" if offered else "is required"
        which = "full token" if needed == _Level.OWNER else "read token or its full one"
        reason = f"{problem}: set TILEBOOK_TOKEN to the service's {which}, or send that as Authorization: Bearer"
        return refusal(401, "token", reason, {"WWW-Authenticate": "Bearer"})

    def _needed(self, method: str | None, path: str) -> _Level:
        if method in ("GET", "HEAD"):
            return _Level.ANYONE if path in _OPEN_PATHS or path.startswith(_OPEN_FOLDER) else self._reads
        if method == "POST" and _POSTS_THAT_READ.fullmatch(path):
            return self._reads
        return _Level.READER if method == "POST" and path in _POSTS_THAT_REPORT else _Level.OWNER

    def _level_of(self, offered: bytes) -> _Level:
        for token, level in ((self._token, _Level.OWNER), (self._read_token, _Level.READER)):
            if token and hmac.compare_digest(offered, token):
                return level
        return _Level.ANYONE


def _refusal_of_other_sites(scope: Scope) -> ASGIApp | None:
    """Loopback keeps other machines out, but not the pages in this machine's browser.

    One can point its own name at loopback, which shows in Host, or send a request blindly, which shows in Origin.
    """
    headers = dict(scope.get("headers", ()))
    host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
    if not _names_loopback(host):
        return refusal(403, "Host", "is not a loopback address; set TILEBOOK_TOKEN to serve under other names")
    if origin is not None and scope.get("method") not in ("GET", "HEAD") and origin.partition(b"://")[2] != host:
        return refusal(403, "Origin", "is another site; set TILEBOOK_TOKEN to take writes from other pages")
    return None


@functools.lru_cache(16)
def _names_loopback(header: bytes) -> bool:
    match = _HOST_AND_PORT.fullmatch(header.lower())
    return bool(match and _is_loopback((match[1] or match[2]).decode("latin-1")))


def _secret(name: str, value: SecretStr | None) -> bytes | None:
    if value is None:
        return None
    text = value.get_secret_value().strip()  # one that was read from a file often ends in a newline
    if not (text and text.isascii() and text.isprintable()):
        raise InputError(name, "must be printable ASCII")
    return text.encode()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
