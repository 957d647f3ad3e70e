"""Each `TILEBOOK_` variable of the service and its clients has its effect."""

import pytest
from release.recorded import run_program

from support.servers import Site
from tilebook import Client

_STATUS = """
import json, tilebook
status = tilebook.use(ops=[])
print(json.dumps([status.book_id, status.origin, status.num_sms]))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="module")
def server(site):
    tokens = {"TILEBOOK_TOKEN": "all", "TILEBOOK_READ_TOKEN": "read"}
    return site.serve(**tokens, TILEBOOK_GPU="h200")


def test_the_services_tokens_gpu_and_database(site, server):
    def statuses(headers):
        replies = server.http.get("/v1/jobs", headers=headers), server.http.delete("/v1/jobs/none", headers=headers)
        return [reply.status_code for reply in replies]

    assert statuses({}) == [401, 401]
    assert statuses({"Authorization": "Bearer read"}) == [200, 403]
    assert statuses({"Authorization": "Bearer all"}) == [200, 404]
    assert server.client.best_config(16, 256, 512).gpu == "NVIDIA H200"
    assert (site.folder / "tilebook.db").exists()


def test_the_service_reads_whether_to_tune_misses(site):
    """Only a wait could show that none is tuned."""
    process = site.start("serve", "--port", 0, TILEBOOK_TUNE_MISSES="perhaps")
    assert (process.wait(60), "TILEBOOK_TUNE_MISSES" in process.err) == (1, True)


def test_the_clients_url_token_and_gpu(server, monkeypatch):
    for name, value in {"TILEBOOK_URL": server.url, "TILEBOOK_TOKEN": "read", "TILEBOOK_GPU": "h100"}.items():
        monkeypatch.setenv(name, value)
    with Client() as client:
        assert client.best_config(16, 256, 512).gpu == "NVIDIA H100 80GB HBM3"


def test_a_ranks_book_cache_and_cap(release, server, tmp_path):
    server.client.import_book(release.book_file.read_bytes())
    settings = {"TILEBOOK_URL": server.url, "TILEBOOK_TOKEN": "read", "TILEBOOK_NUM_SMS": 112}
    assert run_program(_STATUS, tmp_path, **settings, TILEBOOK_BOOK=release.book_id) == [
        release.book_id,
        "service",
        112,
    ]
    assert list((tmp_path / "cache").rglob(f"{release.book_id}*"))
