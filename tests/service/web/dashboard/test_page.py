"""The page in a real browser, against a real service with a fake GPU."""

import json
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from support.pages import MARKUP, assert_fits_a_phone, press
from support.servers import SMALL_MODEL, file_of, result_for
from tilebook.service.db.database import open_database
from tilebook.service.jobs.board import JobBoard
from tilebook.service.jobs.specs import JobSpec
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.results import Trial
from tilebook.tuner.ops import space_of

FAILING_M, HELD_M = 7, 9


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
def server(browser, shared_site):
    shared_site.add(*map(contested, (1, 2, 4, 16, 24)), result_for(make_problem(8, 3000, 128, gpu="H100 PCIe")))
    settings = {"TILEBOOK_TOKEN": "owner", "TILEBOOK_READ_TOKEN": "reader"}
    return shared_site.serve(gpus=1, FAKE_FAILING_M=str(FAILING_M), TILEBOOK_TUNE_MISSES="0", **settings)


def enter(page, token):
    page.get_by_label("Access token").fill(token)
    page.keyboard.press("Enter")


def test_an_outage_that_falls_between_two_checks_of_health_is_forgotten_too(page):
    page.goto("/#/books")
    expect(page.get_by_role("button", name="Publish", exact=True).first).to_be_visible()
    page.route("**/v1/books*", lambda route: route.abort())
    press(page, "Publish")
    expect(page.locator(".error:visible")).to_have_text(["The service does not answer."] * 2)
    page.unroute_all(behavior="wait")
    expect(page.locator(".error:visible")).to_have_count(0)


def test_it_asks_for_the_token_says_which_it_is_and_outlives_an_outage(page):
    page.add_init_script("sessionStorage['tilebook-token'] = ''")
    page.goto("/#/books")
    verdict = page.locator("#token-verdict")
    expect(verdict).to_contain_text("Enter a token")
    expect(page.locator("main")).to_be_hidden()
    enter(page, "two words")
    expect(verdict).to_contain_text("is wrong")
    enter(page, "reader")
    expect(verdict).to_contain_text("read-only")
    press(page, "Publish")
    expect(page.locator("main .error")).to_contain_text("allows only reads")
    enter(page, "owner")
    expect(verdict).to_contain_text("allows everything")

    page.context.set_offline(True)
    press(page, "Publish")
    expect(page.locator(".error:visible")).to_have_text(["The service does not answer."] * 2)
    page.context.set_offline(False)
    expect(page.locator(".error:visible")).to_have_count(0)
    page.route("**/healthz", lambda route: route.fulfill(json={"status": "degraded", "reason": MARKUP}))
    expect(page.locator("#trouble")).to_contain_text(MARKUP)


def test_a_shipped_model_leads_to_a_layers_curve_and_back(page):
    page.goto("/")
    page.get_by_label("GPU").select_option(label="H200")
    page.locator("a[href*=H200]", has_text=re.compile("^deepseek-v3, tp 8$")).click()
    expect(page.locator(".figures")).to_contain_text("gain over the untuned choice")
    page.get_by_label("Tokens in the batch").select_option("128")
    layer = page.locator("a[href$='m=128']", has_text="fused_qkv_a_proj").first
    expect(layer).to_be_visible()
    assert_fits_a_phone(page)
    layer.click()
    expect(page.locator("#shape")).to_contain_text(re.compile("2112.*shipped with the package.*H200.*m = 128.*block_n"))
    assert_fits_a_phone(page)
    page.go_back()
    expect(page.get_by_label("Tokens in the batch")).to_have_value("128")


def test_results_are_reached_by_keyboard_and_never_show_another_shapes_candidates(page, shared_site):
    result = contested(1)
    shared_site.add(replace(result, problem=result.problem._replace(op="their.kernel", variant="H=<b>32</b>")))
    page.goto("/#/results?n=3000&k=128&gpu=H100+PCIe")
    expect(page.locator("#shape")).to_contain_text("there is no floor")
    page.get_by_label("Filter the shapes").fill("2112x7168")
    expect(page.locator("#shape-list a")).to_have_count(2)
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#plot circle.tuned")).to_have_count(5)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#readout")).to_contain_text("m = 2")
    expect(page.locator("#candidates tbody tr")).to_contain_text(["chosen", "wave rule", MARKUP])

    held = []
    page.route("**/v1/candidates?op=their*", lambda route: held.append(route))
    with page.expect_request("**/v1/candidates?op=their*"):
        page.locator("#shape-list a", has_text="their.kernel").click()
    expect(page.locator("#shape")).to_contain_text("H=<b>32</b>")
    expect(page.locator("#candidates")).to_have_text("Loading…")
    page.go_back()
    expect(page.locator("#readout")).to_contain_text("m = 2")
    with page.expect_response("**/v1/candidates?op=their*"):
        held[0].fulfill(status=500)  # too late to count
    expect(page.locator("#candidates")).to_contain_text("The fastest of 2 candidates")
    expect(page.locator("#trouble")).to_be_hidden()


def test_jobs_stay_under_the_pointer_and_are_named_before_they_go(page, server, shared_site):
    server.client.best_configs([{"m": 16, "n": n, "k": 128} for n in (808, 816, 816)])
    with shared_site.hold(HELD_M):
        job = server.client.submit([{"m": m, "n": 256, "k": 256} for m in (1, FAILING_M, HELD_M)], name=MARKUP)
        with open_database(shared_site.database_url) as engine:
            for _ in range(21):  # more than a list of the newest would hold
                JobBoard(engine).submit(JobSpec([contested(1).problem], False, False, "misses", "idle"))
        page.goto("/#/jobs")
        row = page.locator(f"[data-job='{job.id}']")
        expect(row).to_contain_text("2 of 3")
        expect(page.locator("#miss-jobs summary")).to_have_text("21 jobs for misses")
        expect(page.locator(".job:visible", has_text="misses")).to_have_count(0)
        expect(page.locator(".worker")).to_contain_text(f"Tuning {MARKUP}")
        expect(page.locator("tbody tr")).to_contain_text(["816", "808"])

        other = server.client.submit([{"m": HELD_M, "n": 512, "k": 256}], name="other")
        page.locator(f"[data-job='{other.id}'] button").hover()
        server.client.cancel(job.id)  # which would move it below the other
        expect(row.locator(".badge")).to_have_text("cancelled")
        asked = []
        page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
        page.mouse.down()
        page.mouse.up()
        expect(page.locator(f"[data-job='{other.id}'] .badge")).to_have_text("cancelled")
    assert f'"other" ({other.id})' in asked[0]
    [worker] = server.http.get("/v1/workers", headers={"Authorization": "Bearer reader"}).json()["workers"]
    broken = {"workers": [worker | {"state": "broken", "fault": MARKUP}]}
    page.route("**/v1/workers", lambda route: route.fulfill(json=broken))
    expect(page.locator(".worker")).to_contain_text(f"broken{MARKUP}")
    assert_fits_a_phone(page)
    row.get_by_role("link").click()
    expect(page.locator("tbody")).to_contain_text("too [big]")
    expect(page.locator("main img")).to_have_count(0)


def test_the_form_shows_the_plan_of_the_file_as_it_is_now_and_submits_it_once(page, server, tmp_path):
    page.goto("/#/submit")
    file, config = tmp_path / "config.json", page.get_by_label("Or paste it")
    for width, encoding in (2048, "utf-8-sig"), (2176, "utf-16"):
        # Python writes the infinity in a way that is not JSON.
        file.write_text(json.dumps(SMALL_MODEL | {"intermediate_size": width, "limit": float("inf")}), encoding)
        page.locator("[type=file]").set_input_files(file)
        expect(config).to_have_value(re.compile(str(width)))
        expect(page.locator("[type=file]")).to_have_value("")  # or a browser would see no change in the same file
    page.get_by_label("Name").fill("small model")
    page.get_by_label("Tensor parallel").fill("2")
    for counts, complaint in ("1,024", "write 1024"), ("16", "misaligned"):
        page.get_by_label("Token counts").fill(counts)
        press(page, "Show the plan")
        expect(page.locator("form .error")).to_contain_text(complaint)
    page.get_by_label("Skip misaligned").check()
    press(page, "Show the plan")
    expect(page.locator("#plan")).to_contain_text(re.compile("Token counts: 16.*qkv_proj.*Skipped.*mlp.down_proj"))
    assert_fits_a_phone(page)
    page.get_by_role("button", name="Submit").dblclick()
    expect(page.locator("main .badge")).to_have_text("done")
    assert [job.name for job in server.client.jobs()].count("small model") == 1
    page.get_by_role("link", name="Its layers").click()
    expect(page.locator("tr", has_text="qkv_proj").first).to_contain_text("%")


def test_a_book_is_published_named_downloaded_and_compared(page, server):
    old = server.client.publish()
    server.client.point_name("prod", old.id)
    server.client.import_book(file_of(result_for(make_problem(8, 640, 128))))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/#/books")
    page.get_by_label("Label").fill(MARKUP)
    press(page, "Publish")
    page.get_by_label("Name", exact=True).fill("prod")
    press(page, "Point it here")
    expect(page.locator("pre").last).to_have_text(f"TILEBOOK_URL='{server.url}' TILEBOOK_BOOK=prod vllm serve MODEL")
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_bytes() == server.client.book(book_id="prod").data
    assert_fits_a_phone(page)
    page.get_by_label("Compare with").select_option(old.id)
    press(page, "Compare")
    expect(page.locator(".figures")).to_contain_text("1added")
    page.goto("/#/books")
    press(page, "Move back")
    expect(page.locator("main")).to_contain_text(f"points to {old.id}")
    page.goto("/#/results?n=640&k=128")
    expect(page.locator("#candidates th").first).to_have_text("block_m")  # though an import has no candidates


def test_the_page_and_the_docs_work_under_a_proxys_prefix(page, server):
    def proxy(route):
        _, prefix, rest = route.request.url.partition("/tuner/")
        route.fulfill(response=route.fetch(url=f"{server.url}/{rest}")) if prefix else route.abort()

    page.route("**/*", proxy)
    page.goto("/tuner/")
    expect(page.get_by_role("link", name="deepseek-v3").first).to_be_visible()
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/v1/config/batch").first).to_be_visible()
    page.unroute_all(behavior="ignoreErrors")


def test_a_curve_shows_where_the_call_is_left_to_another_kernel(page, shared_site):
    for m, instead, theirs in (16, "", 15.0), (256, "cublas", 8.0):
        result = result_for(make_problem(m, 640, 512, op="gemm_bf16"))
        config = result.config | {"instead": instead}
        trials = Trial(config, "timed", 10.0), Trial({"instead": "cublas"}, "timed", theirs)
        shared_site.add(replace(result, config=config, trials=trials))
    page.goto("/#/results?op=gemm_bf16&n=640&k=512&m=256")
    expect(page.locator("#candidates")).to_contain_text("The call is left to cuBLAS: 8.00 µs against our 10.00 µs.")
    expect(page.locator("#readout")).to_contain_text("left to cuBLAS")
    expect(page.locator("#plot rect.instead")).to_have_count(1)
    page.get_by_label("m", exact=True).select_option("16")
    expect(page.locator("#candidates")).to_contain_text("1.50\N{MULTIPLICATION SIGN} as fast as cuBLAS")
    page.goto("/#/models/shipped/deepseek-v4-flash-tp8-ep1?batch=1024")
    left = page.locator("section", has_text="Left on the engine's kernels")
    for words in "lm_head[^.]*left to cuBLAS", "wo_a[^.]*itself", "prefill attention, MLA":
        expect(left).to_contain_text(re.compile(words))
    expect(page.locator("section", has_text="Layers that we take").last).not_to_contain_text("lm_head")
