"""The page in a real browser, against a real service with a fake GPU."""

import json
import os
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from support.servers import SMALL_MODEL, result_for
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.results import Trial
from tilebook.tuner.ops import space_of

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
FAILING_M, HELD_M = 7, 9

expect.set_options(timeout=60_000)


def contested(m):
    """A result whose winner is neither the baseline nor the only one that was tried."""
    problem = make_problem(m, 2112, 7168)
    space = space_of(problem)
    winner, wrong, baseline = (space.describe(c, problem) for c in (*space.ranked(problem, 2), space.baseline(problem)))
    trials = (
        Trial(winner, "timed", 10.0, 0.1),
        Trial(baseline, "timed", 20.0, 0.1),
        Trial(wrong, "wrong", reason=MARKUP),
    )
    return replace(result_for(problem, config=winner), trials=trials)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def server(browser, shared_site):
    shared_site.add(*map(contested, (1, 2, 4, 16, 24)), result_for(make_problem(8, 3000, 128, gpu="H100 PCIe")))
    settings = {"TILEBOOK_TOKEN": "owner", "TILEBOOK_READ_TOKEN": "reader", "TILEBOOK_PRIVATE_READS": "1"}
    return shared_site.serve(gpus=1, FAKE_FAILING_M=str(FAILING_M), TILEBOOK_TUNE_MISSES="0", **settings)


@pytest.fixture
def stranger(browser, server):
    """The page before any token is entered. It must raise no error, and ask no other host for anything."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.goto(server.url)
        yield page
        assert not faults


def enter(page, token):
    page.get_by_label("Access token").fill(token)
    page.keyboard.press("Enter")


@pytest.fixture
def page(stranger):
    stranger.evaluate("sessionStorage.setItem('tilebook-token', 'owner')")
    stranger.reload()
    return stranger


def test_it_asks_for_the_token_that_each_action_needs(stranger):
    page = stranger
    expect(page.locator("#token-why")).to_have_text("The service asks for a token.")
    enter(page, "reader")
    expect(page.locator("#plot svg").first).to_be_visible()
    page.get_by_label("Or paste it").fill(json.dumps(SMALL_MODEL))
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#token-why")).to_contain_text("allows only reads")


def test_a_shape_shows_its_lines_and_why_a_config_won(page):
    page.get_by_role("button", name="2112 × 7168").click()  # noqa: RUF001
    expect(page.locator("#plot circle.tuned")).to_have_count(5)
    expect(page.locator("#plot polyline")).to_have_count(3)
    expect(page.locator("#plot-notes")).to_contain_text("include the quantiser")
    page.locator("#m").select_option("4")
    page.locator("#plot").press("ArrowRight")
    page.reload()  # the address keeps the choice
    expect(page.locator("#plot .readout")).to_contain_text("m = 16")
    expect(page.locator("#plot .readout")).to_contain_text("floor 5.11 µs")
    expect(page.locator("#verdict")).to_contain_text("The fastest of 2 candidates")
    expect(page.locator("#candidates tbody tr")).to_contain_text(["chosen", "wave rule", MARKUP])


def test_the_filter_finds_a_gpu_that_has_no_floor(page):
    expect(page.locator("#shape")).to_be_visible()
    page.get_by_label("Filter the shapes").fill("pcie")
    expect(page.locator("#shape-list button")).to_have_count(1)
    page.locator("#shape-list button").click()
    expect(page.locator("#plot-notes")).to_contain_text("there is no floor")
    expect(page.locator("#plot .floor")).to_have_count(0)


def test_a_job_shows_progress_failures_and_its_worker_and_can_be_cancelled(page, server, shared_site):
    with shared_site.hold(HELD_M):
        job = server.client.submit([{"m": m, "n": 256, "k": 256} for m in (1, FAILING_M, HELD_M)], name=MARKUP)
        row = page.locator(f"[data-job='{job.id}']")
        expect(row).to_contain_text("2 of 3")
        expect(row).to_contain_text(MARKUP)
        expect(page.locator("#worker-list")).to_contain_text(f"Tuning {MARKUP}")
        row.get_by_text("1 problem failed").click()
        expect(row.locator("li")).to_contain_text("too [big]")
        row.get_by_role("button", name="Cancel").click()
        expect(row.locator(".badge")).to_have_text("cancelled")
    assert server.client.job(job.id).status == "cancelled"
    expect(page.locator("main img")).to_have_count(0)


def test_the_form_explains_refusals_and_then_tunes_a_chosen_file(page):
    submit, outcome = page.get_by_role("button", name="Submit"), page.locator("#submit-outcome")
    page.get_by_label("Or paste it").fill("{")
    submit.click()
    expect(outcome).to_contain_text("not JSON")
    # Python writes the infinity in a way that is not JSON.
    config = json.dumps(SMALL_MODEL | {"limit": float("inf")}).encode()
    page.locator("#config-file").set_input_files({"name": "config.json", "mimeType": "text/plain", "buffer": config})
    expect(outcome).to_be_empty()
    page.get_by_label("Token counts").fill("16")
    page.get_by_label("Tensor parallel").fill("3")
    submit.click()
    expect(outcome.locator(".error")).to_contain_text("tp")
    page.get_by_label("Tensor parallel").fill("2")
    page.get_by_label("Name").fill("small model")
    submit.click()
    expect(page.locator(".job", has_text="small model").locator(".badge")).to_have_text("done")
    expect(page.locator("#shape-list")).to_contain_text("rmsnorm")


def test_misses_are_listed_most_frequent_first(page, server):
    server.client.best_configs([{"m": 16, "n": n, "k": 128} for n in (808, 816, 816)])
    expect(page.locator("#miss-list tbody tr")).to_contain_text(["816", "808"])


def test_a_failure_that_a_later_call_has_overtaken_is_dropped(page):
    script = """async () => {
      const fetchLatest = (await import("./static/api.js")).latestOnly();
      const [first, second] = await Promise.all([fetchLatest("v1/curve", { n: 1 }), fetchLatest("healthz")]);
      return [first, second.status];
    }"""
    assert page.evaluate(script) == [None, "ok"]


def test_the_form_takes_any_token_that_the_service_does(stranger):
    field = stranger.get_by_label("Access token")
    field.fill("two words")
    assert field.evaluate("field => field.checkValidity()")


def test_it_shows_a_variant_of_an_op_whose_code_the_service_lacks(shared_site, page):
    result = contested(1)
    shared_site.add(replace(result, problem=result.problem._replace(op="their.kernel", variant="H=<b>32</b>")))
    page.locator("#shape-list button", has_text="their.kernel").click()
    expect(page.locator("#shape-target")).to_contain_text("H=<b>32</b>")
    expect(page.locator("#candidates tbody tr")).to_have_count(3)
