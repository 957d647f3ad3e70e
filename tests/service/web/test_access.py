import pytest

from support.servers import wait_for
from tilebook import Client, InputError, __version__
from tilebook.service.settings import Settings
from tilebook.service.web.access import Access
from tilebook.service.web.server import run_server

TOKENS = {"TILEBOOK_TOKEN": "owner\n", "TILEBOOK_READ_TOKEN": "reader"}
POSTS_THAT_READ = {"/v1/config/batch", "/v1/plan", "/v1/book/unknown", "/v1/books/{id}/coverage"}
READS_AND_MISSES = {("post", path) for path in (*POSTS_THAT_READ, "/v1/misses", "/v1/deployments")}


@pytest.fixture(scope="module", params=[{}, {"TILEBOOK_PUBLIC_READS": "1"}], ids=["by default", "public reads"])
def public(request):
    return request.param


@pytest.fixture(scope="module")
def server(shared_site, public):
    return shared_site.serve(**TOKENS, **public)


def test_every_route_asks_for_the_token_that_it_should(server, public):
    paths = server.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    assert set(routes) > READS_AND_MISSES
    for method, path in routes:
        assert path == "/healthz" or paths[path][method]["security"], f"the docs send no token to {path}"
        reads = method == "get" or path in POSTS_THAT_READ
        stranger = None if path in ("/healthz", "/v1/access") or (reads and public) else 401
        reader = None if reads or (method, path) in READS_AND_MISSES else 403
        expected = {None: stranger, "Bearer wrong": stranger, "Basic owner": stranger}
        for header, refusal in (expected | {"Bearer reader": reader, "bearer owner": None}).items():
            headers = {"Authorization": header} if header else {}
            url = path.format(id="0", other="0", name="x", kind="job")
            status = server.http.request(method, url, headers=headers).status_code
            assert (status if status in (401, 403) else None) == refusal, (method, path, header)


def test_probes_and_pages_need_no_token_and_show_the_version(server):
    assert server.http.get("/healthz").json()["version"] == __version__
    assert server.http.get("/openapi.json").json()["info"]["version"] == __version__
    assert {server.http.get(path).status_code for path in ("/", "/docs", "/static/main.js")} == {200}


def test_lookups_without_a_token_queue_nothing(server, public):
    shape = {"m": 16, "k": 1024 if public else 2048}
    single = server.http.get("/v1/config", params=shape | {"n": 264})
    batch = server.http.post("/v1/config/batch", json={"queries": [shape | {"n": 272}]})
    assert {single.status_code, batch.status_code} == {200 if public else 401}
    with Client(server.url, token="reader") as reader:
        reader.best_config(n=280, **shape)
        reader.best_configs([shape | {"n": 288}])

    def missed():
        listed = server.http.get("/v1/misses", headers={"Authorization": "Bearer reader"}).json()["misses"]
        return {miss["n"] for miss in listed if miss["k"] == shape["k"]}

    wait_for(lambda: 288 in missed())
    assert missed() == {280, 288}


def test_a_client_is_told_which_token_it_lacks(server):
    shapes = [{"m": 16, "n": 256, "k": 512}]
    for token, words in ((None, "is required: set TILEBOOK_TOKEN"), ("x", "is not one"), ("reader", "only reads")):
        with pytest.raises(InputError, match=words):
            Client(server.url, token=token).submit(shapes)
    assert server.client.submit(shapes).status == "queued"
    assert "owner" not in server.process.err


def test_without_a_token_the_pages_of_other_sites_are_kept_out(site):
    server = site.serve()
    port = server.url.rpartition(":")[2]
    for host in ("other.example", f"other.example:{port}", "localhost.other.example", "127.0.0.1.other.example"):
        for method, path in ("GET", "/v1/book"), ("POST", "/v1/jobs"), ("POST", "/v1/book"):
            refused = server.http.request(method, path, headers={"Host": host})
            assert (refused.status_code, refused.json()["field"]) == (403, "Host")
    for host in ("localhost", f"LOCALHOST:{port}", f"[::1]:{port}"):
        assert server.http.get("/v1/book", headers={"Host": host}).status_code == 200
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        refused = server.http.post("/v1/books", headers={"Origin": origin})
        assert (refused.status_code, refused.json()["field"]) == (403, "Origin")
    assert "nothing to publish" in server.http.post("/v1/books", headers={"Origin": server.url}).text


def test_with_a_token_any_name_is_served(server):
    assert server.http.get("/healthz", headers={"Host": "tuner.internal"}).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "gpu-box"])
def test_only_loopback_is_served_without_a_token(host):
    with pytest.raises(InputError, match="set TILEBOOK_TOKEN"):
        Access(Settings()).check_host(host)
    Access(Settings(token="owner")).check_host(host)
    for loopback in ("127.0.0.1", "::1", "localhost"):
        Access(Settings()).check_host(loopback)


def test_serve_refuses_an_open_address_before_it_does_anything(site, monkeypatch):
    monkeypatch.delattr("tilebook.service.web.server._listen")  # so that a broken guard opens no port
    with pytest.raises(InputError, match="set TILEBOOK_TOKEN"):
        run_server(Settings(db=site.database_url), "0.0.0.0", 0)
    assert not (site.folder / "tilebook.db").exists()


@pytest.mark.parametrize(
    ("variables", "field"),
    [
        ({"READ_TOKEN": "reader"}, "READ_TOKEN"),
        ({"TOKEN": "same", "READ_TOKEN": "same"}, "READ_TOKEN"),
        ({"TOKEN": " "}, "TOKEN"),
        ({"TOKEN": "owner", "PUBLIC_READS": "perhaps"}, "PUBLIC_READS"),
    ],
)
def test_settings_that_would_not_protect_are_refused(monkeypatch, variables, field):
    for name, value in variables.items():
        monkeypatch.setenv(f"TILEBOOK_{name}", value)
    with pytest.raises(InputError, match=f"^TILEBOOK_{field}: "):
        Access(Settings.read())
