"""The pages of books and names, in a real browser."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from support.pages import MARKUP, assert_fits_a_phone, press
from support.servers import SMALL_MODEL, file_of, result_for
from tilebook.kernels.gpus import H100, H200, gpu_named
from tilebook.service.db import origins, store
from tilebook.service.db.database import open_database
from tilebook.service.jobs.board import JobBoard
from tilebook.service.jobs.specs import JobSpec
from tilebook.tuner.books.keys import make_problem

_ROWS = itertools.count(1)


@pytest.fixture(scope="module")
def server(browser, shared_site):
    """Its own GPU is neither the first nor the last of those that have results."""
    server = shared_site.serve(TILEBOOK_GPU="h200", TILEBOOK_TUNE_MISSES="0")
    for gpu in H100, H200, gpu_named("h800"):
        publish(server, gpu)
    return server


def publish(server, gpu=H200, label=None):
    """A live book that has one more entry."""
    server.client.import_book(file_of(result_for(make_problem(next(_ROWS), 256, 512, gpu="h100")), gpu=gpu))
    return server.client.publish(gpu.name, name=label).id


def test_a_names_page_follows_its_moves_and_asks_before_each(page, server):
    old, new, other = publish(server, label="old"), publish(server, label=MARKUP), publish(server, H100)
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    server.client.point_name("prod", old)
    page.goto("/#/books/prod")
    expect(page.locator("h2").first).to_have_text(f"Book {old}")
    server.client.point_name("prod", new)
    expect(page.locator("h2").first).to_have_text(f"Book {new}")
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_bytes() == server.client.book(book_id=new).data

    page.goto(f"/#/books/{other}")
    expect(page.locator("h2").first).to_have_text(f"Book {other}")
    page.get_by_label("Name", exact=True).fill("prod")
    press(page, "Point it here")
    expect(page.locator("main")).to_contain_text("points here")
    assert f'H200: stays on {new} "{MARKUP}"\nH100 80GB HBM3: from no book to {other}' in questions.pop()
    page.goto("/#/books/prod")
    page.get_by_role("link", name="Its book for H100").click()
    expect(page.locator("h2").first).to_have_text(f"Book {other}")

    history = page.locator(".card", has_text="History of").locator("tbody tr")
    for count, button in enumerate(("Move back", "Move back", "Remove", "Move back"), 4):
        press(page, button)
        expect(history).to_have_count(count)
    assert f"from {other} to no book" in questions[0]
    assert f'to {old} "old"' in questions[1]
    expect(page.locator("h2").first).to_have_text(f"Book {old}")
    assert_fits_a_phone(page)


def test_a_comparison_runs_from_older_to_newer_and_follows_the_live_book(page, server):
    old, new = publish(server, label="monday"), publish(server, label="tuesday")
    page.goto(f"/#/books/{old}")
    expect(page.get_by_label("Compare with")).to_have_value("live")
    page.get_by_label("Compare with").select_option(new)
    press(page, "Compare")
    expect(page.locator("h2").first).to_have_text(re.compile("From .*monday.* to .*tuesday"))
    expect(page.locator(".figures")).to_contain_text("1added")
    server.client.point_name("followed", old)
    page.goto("/#/books/followed/diff/live")
    expect(page.locator("h2").first).to_contain_text("The live book")
    publish(server)
    expect(page.locator(".figures")).to_contain_text("2added")
    server.client.point_name("followed", new)
    expect(page.locator(".figures")).to_contain_text("1added")


def test_publishing_starts_on_the_services_gpu_and_says_when_nothing_has_changed(page, server):
    publish(server, label="first")
    page.goto("/#/books")
    expect(page.get_by_role("combobox", name="GPU")).to_have_value(H200.name)
    page.get_by_label("Label").fill("second")
    press(page, "Publish")
    expect(page.locator("main")).to_contain_text(re.compile('Nothing has changed.*keeps its label "first"'))


def test_additions_have_pages_count_problems_and_fold_misses_away(page, server, shared_site):
    for _ in range(21):
        publish(server)
    with open_database(shared_site.database_url) as engine:
        spec = JobSpec(
            [make_problem(1, 264, 512, gpu="h100")],
            force=False,
            for_model=False,
            name="misses on H100",
            priority="idle",
        )
        misses = JobBoard(engine).submit(spec)
    model = server.client.submit(model=SMALL_MODEL, m=[1], name="a model", gpu="h100")
    with shared_site.writing() as connection:
        for job_id in misses.id, model.id, model.id:  # a model's job chooses again at its end
            ids = store.add_results(connection, [result_for(spec.problems[0])]).values()
            origins.record(connection, job_id, "job", ids)
    page.goto("/#/books")
    card = page.locator(".card", has_text="What has added results")
    expect(card.locator("tbody tr").first).to_have_text(re.compile("job a model1.*open"))
    expect(card).not_to_contain_text("misses on H100")
    server.client.cancel(model.id)
    expect(card.locator("tbody tr").first).to_contain_text("Withdraw")
    card.get_by_role("button", name="Older").click()
    expect(card).to_contain_text("21 to ")
    card.get_by_label("Also the jobs for misses").check()
    expect(card).to_contain_text("misses on H100")
