"""`tilebook doctor` and `--version` where no engine is installed. `engine_tests/` has the plug-in's parts."""

import json

import pytest

import tilebook
from support.servers import Site, file_of


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


def doctor(site, **settings):
    done = site.run("doctor", "--json", **settings)
    return done.returncode, json.loads(done.out)


def test_the_version_is_shown(site):
    assert site.run("--version").out == f"tilebook {tilebook.__version__}\n"


def test_a_good_book_passes_and_a_missing_one_fails(site, tmp_path):
    (book := tmp_path / "book.json").write_bytes(file_of())
    status, facts = doctor(site, TILEBOOK_BOOK=str(book))
    assert (status, facts["version"], facts["engines"], facts["nvrtc"]["problem"]) == (
        0,
        tilebook.__version__,
        {},
        None,
    )
    assert "(file)" in facts["book"]["found"]
    book.unlink()
    done = site.run("doctor", TILEBOOK_BOOK=str(book))
    assert done.returncode == 1
    assert f"book: FAILS: book: {book}" in done.out


def test_a_requirement_that_cannot_be_met_fails(site):
    status, facts = doctor(site, TILEBOOK_REQUIRE="1")
    assert status == 1
    assert "neither TILEBOOK_BOOK nor TILEBOOK_URL" in facts["settings"]["problem"]


def test_the_service_and_its_token_are_checked_and_no_secret_is_shown(site):
    token = "a-token-that-nobody-may-see"
    server = site.serve(TILEBOOK_TOKEN=token)
    assert doctor(site, TILEBOOK_URL=server.url, TILEBOOK_TOKEN=token)[1]["service"]["problem"] is None
    assert "TILEBOOK_TOKEN" in doctor(site, TILEBOOK_URL=server.url)[1]["service"]["problem"]
    server.process.stop()
    status, facts = doctor(site, TILEBOOK_URL=server.url.replace("://", f"://user:{token}@"), TILEBOOK_TOKEN=token)
    assert status == 0  # a server would start on the shipped book
    assert facts["service"]["problem"]
    assert token not in json.dumps(facts)
