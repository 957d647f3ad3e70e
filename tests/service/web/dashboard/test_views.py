"""The Results view in a real browser, and what every view has to bear: a stalled service, a phone and weak eyes."""

import re
import signal

import pytest
from playwright.sync_api import expect

from support.pages import assert_fits_a_phone
from support.servers import SMALL_MODEL, result_for
from tilebook.tuner.books.keys import make_problem

LONG = "w" * 200
LEAST_CONTRAST = """(kinds) => {
  const paint = document.createElement("canvas").getContext("2d");
  function luminance(...colours) {
    for (paint.fillStyle of colours) paint.fillRect(0, 0, 1, 1);
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  }
  const ratios = [document.body, document.querySelector("main .card")].flatMap((parent) => kinds.map((className) => {
    const { color, backgroundColor } = getComputedStyle(
      parent.appendChild(Object.assign(document.createElement("span"), { className })));
    const pair = [luminance(color), luminance(getComputedStyle(parent).backgroundColor, backgroundColor)];
    return Math.max(...pair) / Math.min(...pair);
  }));
  return Math.min(...ratios);
}"""


@pytest.fixture(scope="module")
def server(browser, shared_site):
    shared_site.add(*(result_for(make_problem(m, 2112, 7168, gpu="h100")) for m in (1, 16)))
    return shared_site.serve(TILEBOOK_TUNE_MISSES="0")


def test_results_keep_their_place_on_another_gpu_and_source(page):
    page.goto("/#/results?n=2112&k=7168&m=16")
    expect(page.locator("#shape")).to_contain_text(re.compile("2112.*H100.*m = 16"))
    page.get_by_label("Source").select_option("shipped")
    expect(page.locator("#shape")).to_contain_text(re.compile("2112.*shipped with.*H100.*m = 16"))
    page.get_by_label("GPU", exact=True).select_option(label="H200")
    expect(page.locator("#shape")).to_contain_text(re.compile("2112.*shipped with.*H200.*m = 16"))
    page.goto("/#/results?source=site&on=h200")
    expect(page.get_by_label("GPU", exact=True)).to_have_value("NVIDIA H200")
    expect(page.locator("#shape")).to_contain_text("No shape matches")


def test_any_shown_word_filters_and_the_curve_follows(page):
    page.goto("/#/results?source=shipped&n=2112&k=7168&m=16")
    search, rows, curve = page.get_by_label("Filter the shapes"), page.locator("#shape-list a"), page.locator("#shape")
    expect(rows.first).to_contain_text("132 SMs")
    for words in "112 SMs", "132 SMs \N{MIDDLE DOT} triton", "o_proj":
        search.fill(words)
        expect(rows.filter(has_not_text=words)).to_have_count(0)
        expect(rows.first).to_contain_text(words)
    expect(curve.locator("h2")).to_have_text(rows.first.locator("b").inner_text())
    search.fill("nothing")
    expect(curve).to_contain_text("No shape matches")
    search.fill("")
    expect(curve).to_contain_text(re.compile("2112.*m = 16"))


def test_a_stalled_service_shows_while_a_view_waits_and_the_view_stays(page, server):
    page.route("**/v1/workers", lambda route: None)
    page.goto("/#/jobs")
    expect(page.get_by_text("No lookup is waiting")).to_be_visible()
    server.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#health")).to_have_text("No answer", timeout=30_000)  # the view would wait 60 s
        expect(page.get_by_text("No lookup is waiting")).to_be_visible()
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#health")).to_have_text("2 stored results")


@pytest.mark.parametrize(
    ("view", "failing", "rest"), [("models", "deployments", "deepseek-v3"), ("jobs", "misses", "No workers")]
)
def test_a_request_that_fails_takes_only_its_own_part(page, view, failing, rest):
    page.route(f"**/v1/{failing}*", lambda route: route.fulfill(status=500))
    page.goto(f"/#/{view}")
    expect(page.locator("#trouble")).to_contain_text("500")
    expect(page.get_by_text(rest).first).to_be_visible()


def test_long_names_fit_a_phone(page, server):
    job = server.client.submit(model=SMALL_MODEL, m=[16], name=LONG)
    layers = [{"name": LONG, "op": "gemm", "n": 2112, "k": 7168}, {"name": LONG[1:], "reason": LONG}]
    deployment = server.client.report_deployment(LONG, layers, engine=LONG)
    book = server.client.publish(name=LONG)
    server.client.point_name(LONG[:64], book.id)
    models = "models", f"models/job/{job.id}", f"models/deployment/{deployment.id}"
    for view in "jobs", f"jobs/{job.id}", *models, "results", "books", f"books/{book.id}":
        page.goto(f"/#/{view}")
        expect(page.locator("main > :not(.loading)")).to_contain_text(LONG[:64])
        assert_fits_a_phone(page)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_badges_and_warnings_have_the_contrast_of_wcag_aa(page, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto("/#/submit")
    expect(page.get_by_role("heading", name="Tune a model")).to_be_visible()
    badges = [f"badge {kind}" for kind in ("queued", "running", "done", "failed", "cancelled")]
    assert page.evaluate(LEAST_CONTRAST, [*badges, "warning", "error", "note"]) >= 4.5
