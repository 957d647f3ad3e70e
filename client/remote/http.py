"""The service's routes as methods. This needs neither torch nor a GPU."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx

from tilebook.client.remote.proxies import proxy_for
from tilebook.client.remote.replies import (
    Addition,
    Answer,
    BookName,
    Deployment,
    FetchedBook,
    Imported,
    Job,
    JobResult,
    PublishedBook,
)
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.gpus import Gpu
from tilebook.tuner.books.files import MAX_BYTES, unpacked
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.references import checked_name, is_book_name
from tilebook.tuner.books.results import Result

T = TypeVar("T")

_QUERIES_PER_REQUEST = 1000  # few enough to be answered within the timeout even if none is measured
_MISSES_PER_REQUEST = 1000
_MAX_LABEL = 200
_MAX_CONTAINERS = 2_000_000  # the results of the largest job are a tenth of that
_BOOK_BYTES_PER_SECOND = 100_000  # the slowest that a service is expected to import
_MALFORMED = (ValueError, LookupError, TypeError, RecursionError)  # what reading any JSON as a reply can raise


class ServiceError(TilebookError):
    """The service failed, or answered as Tilebook would not."""


class UnavailableError(ServiceError):
    """The service cannot be reached or cannot reach its database. Trying again later may help."""


class Client:
    """A connection to a Tilebook service, which threads may share.

    `url` defaults to `TILEBOOK_URL`, and `token` to `TILEBOOK_TOKEN`. Whatever names no GPU is for `gpu`, else
    `TILEBOOK_GPU`, else the service's own. A request that the service refuses raises `InputError`.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        gpu: str | None = None,
        timeout: float = 30.0,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        base_url = _checked_url("url" if url else "TILEBOOK_URL", url or os.environ.get("TILEBOOK_URL", ""))
        headers = {"Content-Type": "application/json", "Accept-Encoding": "gzip"}
        if secret := token or os.environ.get("TILEBOOK_TOKEN"):
            headers["Authorization"] = f"Bearer {_checked_token('token' if token else 'TILEBOOK_TOKEN', secret)}"
        self._no_route: str | None = None
        try:
            transport = transport or httpx.HTTPTransport(proxy=proxy_for(base_url))
        except (httpx.InvalidURL, ValueError, ImportError, OSError) as error:
            # The fault of a proxy's address is left out, since it may quote a password.
            cause = error if isinstance(error, ImportError | OSError) else "an address that is not a proxy's"
            self._no_route = f"the environment's proxy or certificate settings cannot be used ({cause})"
            transport = httpx.BaseTransport()
        self._http = httpx.Client(base_url=base_url, headers=headers, timeout=timeout, transport=transport)
        self._address = base_url.copy_with(userinfo=b"")  # messages must not show a password
        self._gpu = gpu or os.environ.get("TILEBOOK_GPU") or None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def best_config(
        self,
        m: int,
        n: int,
        k: int | None = None,
        groups: int | None = 1,
        num_sms: int | None = None,
        **fields: str | None,
    ) -> Answer:
        """`fields` may hold the other fields of a key, `revision` and `policy`."""
        query = self._filled({"m": m, "n": n, "k": k, "groups": groups, "num_sms": num_sms, **fields})
        return self._request(Answer.from_json, "GET", "/v1/config", params=query)

    def best_configs(self, queries: Iterable[Mapping[str, Any]]) -> list[Answer]:
        """Answers any number of queries, in order. Each holds what `best_config` takes."""
        filled = [self._filled(query) for query in queries]
        answers: list[Answer] = []
        for start in range(0, len(filled), _QUERIES_PER_REQUEST):
            batch = {"queries": filled[start : start + _QUERIES_PER_REQUEST]}
            try:
                answers += self._request(_list_of(Answer.from_json, "results"), "POST", "/v1/config/batch", body=batch)
            except InputError as error:
                # The service counts from the start of the request, and the caller from that of the whole list.
                index, _, field = error.field.removeprefix("queries[").partition("]")
                if not index.isdigit():
                    raise
                raise InputError(f"queries[{start + int(index)}]{field}", error.reason) from None
        return answers

    def submit(
        self,
        shapes: Iterable[Mapping[str, Any]] | None = None,
        *,
        model: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Job:
        """Queues a job for some shapes or for a model's config. `options` are the other fields of `POST /v1/jobs`."""
        body = {"shapes": None if shapes is None else list(shapes), "model": model, **options}
        return self._request(Job.from_json, "POST", "/v1/jobs", body=self._filled(body))

    def job(self, job_id: str) -> Job:
        return self._request(Job.from_json, "GET", _path("jobs", job_id))

    def jobs(self, limit: int = 50, offset: int = 0) -> list[Job]:
        """Newest first. Here and in other lists, a page has up to 200 items, and skips the first `offset`."""
        return self._page(Job.from_json, "jobs", limit, offset)

    def job_results(self, job_id: str) -> list[JobResult]:
        return self._request(_list_of(JobResult.from_json, "results"), "GET", f"{_path('jobs', job_id)}/results")

    def cancel(self, job_id: str) -> Job:
        """Stops a job. Its finished results stay."""
        return self._request(Job.from_json, "DELETE", _path("jobs", job_id))

    def follow(self, job_id: str, *, interval: float = 0.25, patience: float = 60.0) -> Iterator[Job]:
        """Yields the job every `interval` seconds, the last time when it has ended.

        A job outlives a restart of the service, so this rides out `patience` seconds without an answer.
        """
        last_heard = time.monotonic()
        while True:
            try:
                job = self.job(job_id)
            except UnavailableError:
                if time.monotonic() - last_heard >= patience:
                    raise
            else:
                yield job
                if job.ended:
                    return
                last_heard = time.monotonic()
            time.sleep(interval)

    def book(
        self,
        gpu: str | None = None,
        *,
        book_id: str | None = None,
        revisions: Sequence[str] = (),
        etag: str | None = None,
    ) -> FetchedBook | None:
        """The live book of a GPU type, or the published one with an id or name. None if `etag` is still current.

        Given the revisions of the caller's kernels, the live book holds only the entries that those would use.
        """
        if book_id is None:
            path, params = "/v1/book", self._filled({"gpu": gpu, "revisions": ",".join(sorted(set(revisions))) or None})
        else:
            path, params = _path("books", book_id), self._filled({"gpu": gpu}) if is_book_name(book_id) else {}
        response = self._send("GET", path, params=params, headers={"If-None-Match": etag} if etag else {})
        if response.status_code == httpx.codes.NOT_MODIFIED:
            return None
        return FetchedBook(response.content, response.headers.get("ETag", ""))

    def publish(self, gpu: str | None = None, *, name: str | None = None) -> PublishedBook:
        """Freezes the live book of a GPU type under the hash of its content."""
        body = self._filled({"gpu": gpu, "name": name})
        return self._request(PublishedBook.from_json, "POST", "/v1/books", body=body)

    def books(self, limit: int = 50, offset: int = 0) -> list[PublishedBook]:
        """The newest published books, newest first."""
        return self._page(PublishedBook.from_json, "books", limit, offset)

    def import_book(self, data: bytes) -> Imported:
        """Adds a book file's entries to the live book, all or none, and publishes the file under its id."""
        return self._request(Imported.from_json, "POST", "/v1/book", body=data)

    def count_unknown(self, data: bytes) -> int:
        """How many of a book file's entries the service has never had."""
        return self._request(lambda reply: int(reply["unknown"]), "POST", "/v1/book/unknown", body=data)

    def delete_book(self, book_id: str) -> PublishedBook:
        """Removes a published book that no name points to."""
        return self._request(PublishedBook.from_json, "DELETE", _path("books", book_id))

    def additions(self, limit: int = 50, offset: int = 0) -> list[Addition]:
        """The newest imports and jobs that have added results, newest first."""
        return self._page(Addition.from_json, "additions", limit, offset)

    def withdraw(self, addition_id: str, *, undo: bool = False) -> Addition:
        """Takes back what an import or job added, so that earlier results count again."""
        path = f"{_path('additions', addition_id)}/withdrawal"
        return self._request(Addition.from_json, "DELETE" if undo else "PUT", path)

    def withdraw_kernel(self, op: str, *, undo: bool = False) -> Addition:
        """Withdraws all of an op's present results, on every GPU type. Later results are not affected."""
        return self._request(
            Addition.from_json, "DELETE" if undo else "PUT", "/v1/kernels/withdrawal", params={"op": op}
        )

    def names(self) -> list[BookName]:
        return self._request(_list_of(BookName.from_json, "names"), "GET", "/v1/names")

    def name(self, name: str, limit: int = 200, offset: int = 0) -> BookName:
        """The books that a name points to, and a page of its history."""
        return self._request(BookName.from_json, "GET", _name_path(name), params={"limit": limit, "offset": offset})

    def point_name(self, name: str, book: str, *, gpu: str | None = None) -> BookName:
        """Gives a name the published book with this id, or the books of another name. Those of other GPU types stay.

        Here and in the next two, `gpu` confines the change to the book of that type.
        """
        return self._request(BookName.from_json, "PUT", _name_path(name), params=_only(gpu), body={"book": book})

    def move_name_back(self, name: str, *, gpu: str | None = None) -> BookName:
        """Undoes its last move that has not been undone."""
        return self._request(BookName.from_json, "POST", f"{_name_path(name)}/back", params=_only(gpu))

    def remove_name(self, name: str, *, gpu: str | None = None) -> BookName:
        return self._request(BookName.from_json, "DELETE", _name_path(name), params=_only(gpu))

    def report_misses(self, counts: Mapping[Problem, int]) -> None:
        """Tells the service how often each problem was asked for without a measured config."""
        misses = [problem.given() | {"count": count} for problem, count in counts.items()]
        for start in range(0, len(misses), _MISSES_PER_REQUEST):
            self._send("POST", "/v1/misses", body={"misses": misses[start : start + _MISSES_PER_REQUEST]})

    def upload_results(self, gpu: Gpu, results: Sequence[Result]) -> None:
        """Adds what `@triton.autotune` kernels have timed on one GPU type to the live book, all or none."""
        rows = [asdict(result) | {"op": result.problem.op, "variant": result.problem.variant} for result in results]
        for row in rows:
            del row["problem"]
        self._send("POST", "/v1/results", body={"gpu": asdict(gpu), "results": rows})

    def report_deployment(
        self, name: str, layers: Iterable[Mapping[str, Any]], *, gpu: str | None = None, engine: str | None = None
    ) -> Deployment:
        """Has the service tune what its books lack of one GPU's layers, as one job. The read token allows it.

        A layer is a key without m, and may have a `name` and a `format`. One that stays on the engine's kernels has a
        `reason` and no `op`. The same report again queues nothing.
        """
        body = self._filled({"name": name, "engine": engine, "gpu": gpu, "layers": list(map(_shortened, layers))})
        return self._request(Deployment.from_json, "POST", "/v1/deployments", body=_shortened(body))

    def deployments(self, limit: int = 50, offset: int = 0) -> list[Deployment]:
        """The last reported first, without their layers."""
        return self._page(Deployment.from_json, "deployments", limit, offset)

    def deployment(self, deployment_id: str) -> Deployment:
        return self._request(Deployment.from_json, "GET", _path("deployments", deployment_id))

    def _page(self, read: Callable[[Any], T], name: str, limit: int, offset: int) -> list[T]:
        return self._request(_list_of(read, name), "GET", f"/v1/{name}", params={"limit": limit, "offset": offset})

    def _filled(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        filled = {**fields, "gpu": fields.get("gpu") or self._gpu}
        return {name: value for name, value in filled.items() if value is not None}

    def _request(
        self,
        read: Callable[[Any], T],
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        body: object = None,
    ) -> T:
        response = self._send(method, path, params=params, body=body)
        try:
            return read(_json(response))
        except _MALFORMED as error:
            raise ServiceError(
                f"{self._address} answered {method} {path} with something that is not a Tilebook reply"
            ) from error

    def _send(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        # httpx's own encoder refuses Infinity, which real model configs hold.
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        timeout: Any = httpx.USE_CLIENT_DEFAULT
        if isinstance(body, bytes) and (usual := self._http.timeout.read):
            timeout = usual + len(body) / _BOOK_BYTES_PER_SECOND
        if self._no_route:
            raise UnavailableError(f"cannot reach the service at {self._address}: {self._no_route}")
        try:
            with self._http.stream(
                method, path, params=params, content=content, headers=headers, timeout=timeout
            ) as streamed:
                response = _read(streamed)
        except InputError as error:
            raise UnavailableError(f"the answer of {self._address} to {method} {path} {error.reason}") from error
        except (httpx.HTTPError, UnicodeError) as error:  # the second for a host name that cannot be looked up
            raise UnavailableError(
                f"cannot reach the service at {self._address}: {str(error) or repr(error)}"
            ) from error
        if response.is_success or response.status_code == httpx.codes.NOT_MODIFIED:
            return response
        field, detail = _refusal(response)
        if field:
            raise InputError(field, detail)
        kind = UnavailableError if response.status_code in (502, 503, 504) else ServiceError
        raise kind(f"{self._address} answered {method} {path} with {response.status_code}: {detail}")


def _read(streamed: httpx.Response) -> httpx.Response:
    """httpx would read, and unpack, any amount."""
    streamed.headers.pop("Content-Encoding", None)
    body = bytearray()
    for chunk in streamed.iter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            break
    return httpx.Response(streamed.status_code, headers=streamed.headers, content=unpacked(bytes(body)))


def _json(response: httpx.Response) -> Any:
    if response.content.count(b"[") + response.content.count(b"{") > _MAX_CONTAINERS:
        raise ValueError("too many objects and lists")
    return response.json()


def _shortened(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A model's path or an engine's message may be any text, and must not get the whole report refused."""
    labels = {name: fields[name] for name in ("name", "reason") if isinstance(fields.get(name), str)}
    printable = {
        name: "".join(c if c.isprintable() else " " for c in text[:_MAX_LABEL]) for name, text in labels.items()
    }
    return {**fields, **printable}


def _only(gpu: str | None) -> dict[str, str]:
    """Never the client's default GPU, which would turn a change of a whole name into a change of one book."""
    return {"gpu": gpu} if gpu else {}


def _name_path(name: str) -> str:
    return f"/v1/names/{checked_name(name)}"


def _list_of(read: Callable[[Any], T], name: str) -> Callable[[Any], list[T]]:
    return lambda reply: [read(item) for item in reply[name]]


def _refusal(response: httpx.Response) -> tuple[str | None, str]:
    """The field at fault and the reason. A proxy's error page has neither."""
    try:
        reply = _json(response)
        field, detail = reply["field"], reply["detail"]
    except _MALFORMED:
        return None, response.reason_phrase
    return (
        (field, detail) if isinstance(field, str | None) and isinstance(detail, str) else (None, response.reason_phrase)
    )


def _checked_url(field: str, text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise InputError(field, str(error)) from error
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(field, "must be the service's address, such as http://127.0.0.1:8000")
    return url


def _checked_token(field: str, text: str) -> str:
    """A secret that was read from a file often ends in a newline. httpx would refuse that, and quote the secret."""
    token = text.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(field, "must be printable ASCII")
    return token


def _path(kind: str, id_: str) -> str:
    if id_ in ("", ".", ".."):  # the URL would be that of another route
        raise InputError("id", f"must be an id, not {id_!r}")
    return f"/v1/{kind}/{quote(id_, safe='')}"
