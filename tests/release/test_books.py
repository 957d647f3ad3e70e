"""The present code on the books that a release wrote or shipped."""

import json

import pytest

from support.servers import Site
from tilebook.client.remote.book_source import Source


def test_a_releases_book_file_is_written_back_with_its_id_and_bytes(release, tmp_path):
    data = release.book_file.read_bytes()
    with Site(tmp_path) as site:
        client = site.serve().client
        imported = client.import_book(json.dumps(json.loads(data)).encode())  # so that its bytes cannot be echoed
        assert (imported.id, imported.added) == (release.book_id, data.count(b"\n["))
        assert client.book(book_id=imported.id).data == client.book(imported.gpu).data == data
        assert client.publish(imported.gpu).id == release.book_id


@pytest.mark.parametrize("book_id", ["3b032ccb91dc6e0f", "442864c0b9d6613f", "6066f3cc34b1a458", "bf67e0621176aa10"])
def test_a_book_that_a_release_shipped_can_be_pinned_with_no_service_or_cache(book_id, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path))
    found = Source(book_id=book_id).pinned()
    assert (found.frozen.id, found.origin) == (book_id, "shipped")
