"""`scripts/ship_books.py`, over a fake GPU."""

import importlib.util
import json

import pytest

from support.fakes import FAKE_H100, fake_tuner
from support.servers import SMALL_MODEL, TESTS
from tilebook.kernels.errors import TilebookError
from tilebook.service.db import tables
from tilebook.service.db.database import open_database
from tilebook.tuner.books import grids, shipped


@pytest.fixture
def script(site, shipped_folder, monkeypatch):
    """With a model and a grid so small that tuning takes a second."""
    spec = importlib.util.spec_from_file_location("ship_books", TESTS.parent / "scripts" / "ship_books.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    (site.folder / "small-sizes.json").write_text(json.dumps(SMALL_MODEL))
    vars(module).update(
        EXAMPLES=site.folder, DEPLOYMENTS=[module.Deployment("small", 1, everything=True)], Tuner=fake_tuner
    )
    module.visible_devices = lambda: [FAKE_H100]
    monkeypatch.setattr(grids, "TOKENS", (1, 16))
    monkeypatch.setenv("TILEBOOK_GPU", "h100")
    return module


def ship(script, site, database_url=None, **options):
    with open_database(database_url or site.database_url) as engine:
        script.ship(engine, **options)
    (frozen,) = shipped.shipped_books()
    return {problem for problem, _ in frozen.book}


def test_only_what_is_missing_is_timed_and_the_book_can_be_written_again_without_a_gpu(script, site, shipped_folder):
    first = ship(script, site)
    assert {problem.timing for problem in first} == {"chained", "plain"}
    script.DEPLOYMENTS.append(script.Deployment("small", 2, num_sms=112))
    both = ship(script, site)
    assert first < both == set(script.planned(FAKE_H100.gpu))
    assert site.count(tables.results) == len(both)

    (path,) = shipped_folder.iterdir()
    written = path.read_bytes()
    path.unlink()
    script.visible_devices = tuple
    ship(script, site)
    assert path.read_bytes() == written


def test_a_book_with_gaps_is_written_only_on_request(script, site):
    measured = ship(script, site)
    script.DEPLOYMENTS.append(script.Deployment("small", 2, num_sms=112))
    script.visible_devices = tuple
    with pytest.raises(TilebookError, match="not measured yet"):
        ship(script, site)
    assert ship(script, site, partial=True) == measured


def test_what_is_shipped_and_current_is_not_timed_again(script, site):
    first, empty = ship(script, site), f"sqlite:///{site.folder}/empty.db"
    script.DEPLOYMENTS.append(script.Deployment("small", 2, num_sms=112))
    assert {problem.op for problem in ship(script, site, empty, ops=["gemm"]) - first} == {"gemm"}
    script.visible_devices = tuple
    assert first.isdisjoint(ship(script, site, empty, partial=True, anew=True))
