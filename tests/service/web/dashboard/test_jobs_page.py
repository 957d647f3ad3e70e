"""Submitting, finding and withdrawing jobs in a real browser, and the pages of their models."""

import json
import logging
import re

import pytest
from playwright.sync_api import expect

from support.pages import press
from support.servers import SMALL_MODEL, result_for, wait_for
from tilebook.client.engines import record
from tilebook.client.engines.report import Report
from tilebook.client.runtime.kernel_set import Scope
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops.eligibility import Linear, OpShape

FAILING_M = 1024
BF16_MODEL = {name: value for name, value in SMALL_MODEL.items() if name != "quantization_config"}


@pytest.fixture(scope="module")
def server(browser, shared_site):
    return shared_site.serve(gpus=1, FAKE_FAILING_M=str(FAILING_M))


def fill_in(page, config, **fields):
    page.goto("/#/submit")
    page.get_by_label("Or paste it").fill(json.dumps(config))
    for name, value in fields.items():
        page.locator(f"[name={name}]").fill(value)
    press(page, "Show the plan")


def test_a_jobs_page_withdraws_it_and_its_count_is_the_services(page, server):
    job = server.tune(model=SMALL_MODEL, m=[1, 16], name="first")
    server.tune(model=SMALL_MODEL, m=[1, 16], force=True)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/#/jobs/{job.id}")
    expect(page.locator("#health")).to_have_text(f"{job.total} stored results")
    page.get_by_role("button", name="Withdraw").focus()
    page.keyboard.press("Enter")
    expect(page.locator("main .badge")).to_have_text(["done", "withdrawn"])
    assert server.client.additions()[-1].withdrawn_at
    expect(page.get_by_role("button", name="Restore")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("main .badge")).to_have_text(["done"])


def test_a_refusal_is_in_view_and_in_the_forms_words(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    fill_in(page, SMALL_MODEL, tp="3")
    refusal = page.locator("form .error")
    expect(refusal).to_contain_text(re.compile('^Tensor parallel: .*"Skip misaligned layers"'))
    expect(refusal).not_to_contain_text(re.compile(r"--|\btp\b"))
    expect(refusal).to_be_in_viewport(ratio=1)
    fill_in(page, SMALL_MODEL, tp="1", m="99999999")
    expect(refusal).to_contain_text(re.compile("^Token counts: "))


def test_an_unnamed_job_says_what_it_is_survives_a_lost_reply_and_can_be_submitted_again(page, server):
    def lose_reply(route):
        route.fetch()
        route.abort()

    summary = "LlamaForCausalLM, tp 2, on H200"
    fill_in(page, SMALL_MODEL | {"architectures": ["LlamaForCausalLM"]}, tp="2", gpu="h200", m="16")
    page.route("**/v1/jobs", lose_reply, times=1)
    with page.expect_event("requestfailed"):
        press(page, "Submit")
    press(page, "Submit")
    expect(page.locator("main h2")).to_have_text([summary])
    [first] = [job for job in server.client.jobs() if job.summary == summary]
    page.get_by_role("link", name="Its layers").click()
    expect(page.locator("main")).to_contain_text(re.compile(f"{summary}.*has not ended"))
    expect(page.locator("main .gain")).to_have_count(0)
    server.client.cancel(first.id)
    page.go_back()
    press(page, "Submit again")
    expect(page.locator("main .badge")).to_have_text("queued")
    again = [job for job in server.client.jobs() if job.summary == summary]
    assert [(job.status, job.total) for job in again] == [("queued", first.total), ("cancelled", first.total)]


def test_a_bf16_config_is_planned_as_it_is_until_its_format_is_chosen_beside_it(page, tmp_path):
    fill_in(page, BF16_MODEL)
    expect(page.locator("#plan")).to_contain_text(re.compile('"As block fp8".*qkv_proj *gemm_bf16'))
    files = {"chat.json": BF16_MODEL, "chat.hf_quant_config.json": {"quantization": {"quant_algo": "FP8"}}}
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    page.locator("[type=file]").set_input_files([tmp_path / name for name in files])
    expect(page.get_by_label("Or paste it")).to_have_value(re.compile("quant_algo"))
    press(page, "Show the plan")
    expect(page.locator("#plan")).to_contain_text(re.compile("% *of the weight bytes.*gemm_rowwise"))


def test_a_models_page_has_its_share_and_the_layers_that_are_left_or_skipped(page, server):
    algorithms = {"self_attn.o_proj": "NVFP4", "mlp.down_proj": "FP8_PB_WO"}
    listed = {f"model.layers.{at}.{name}": {"quant_algo": each} for at in (0, 1) for name, each in algorithms.items()}
    fp8 = {"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION", "quantized_layers": listed}
    model = SMALL_MODEL | {"intermediate_size": 2176, "quantization_config": fp8}
    job = server.tune(model=model, tp=2, m=[16], skip_misaligned=True)
    page.goto(f"/#/models/job/{job.id}")
    expect(page.locator(".figures")).to_contain_text(re.compile(r"gain.*\d%of the weight bytes"))
    expect(page.locator("main")).to_contain_text(re.compile("Left on.*o_proj.*nvfp4.*Skipped as.*mlp.down_proj"))


def test_a_plug_ins_report_shows_each_layer_once(page, server, shared_site):
    op_shapes = {f"model.layers.{at}.o_proj": Linear(768, 384).op_shapes() for at in range(3)}
    between = (OpShape(op, 768, dtype="bf16") for op in ("rmsnorm", "add_rmsnorm", "add_rmsnorm_quantize"))
    scope = Scope(frozenset(between).union(*op_shapes.values()))
    served = record.Served("chat", "vllm", Report(left={"lm_head": "it is nvfp4"}), op_shapes, scope)
    running = ("add_rmsnorm", 768, None), ("gemm", 768, 384)
    shared_site.add(*(result_for(make_problem(16, n, k, op=op, gpu="h100")) for op, n, k in running))
    with shared_site.hold(1):  # so that the forms that do not run stay unmeasured
        record.send(logging.getLogger("engine"), served, H100, server.url).join()
        [deployment] = server.client.deployments()
        page.goto(f"/#/models/deployment/{deployment.id}")
        expect(page.locator(".figures")).to_contain_text(re.compile("30.00 µs.*3 of 4"))
        expect(page.locator("tbody tr:visible")).to_contain_text(["o_proj", "lm_head"])
        expect(page.locator("tbody tr:visible")).to_have_count(2)
        expect(page.locator("main .warning")).to_have_count(0)
        server.client.cancel(deployment.job.id)


def test_layers_of_one_name_all_count_though_their_windows_differ(page, server):
    attention = {"op": "decode_attention", "n": 48, "k": 64}
    variants = "kv_heads=8", "kv_heads=8,context=128", "kv_heads=8"
    layers = [attention | {"name": f"layers.{at}.attn", "variant": each} for at, each in enumerate(variants)]
    deployment = server.client.report_deployment("windows", layers)
    server.client.cancel(deployment.job.id)
    page.goto(f"/#/models/deployment/{deployment.id}")
    expect(page.locator(".figures")).to_contain_text("3 of 3")
    shapes = page.locator("td[data-title=Shape]")
    expect(shapes.filter(has_text=re.compile(r"^48 heads of 64(context=128, )?kv_heads=8$"))).to_have_count(2)


def test_a_miss_says_why_it_waits(page, server):
    server.client.report_misses({make_problem(FAILING_M, 264, 128): 9, make_problem(16, 264, 128, gpu="l4"): 5})
    wait_for(lambda: server.client.jobs(1)[0].status == "failed")
    page.goto("/#/jobs")
    expect(page.locator("tbody tr")).to_contain_text(
        [re.compile(r"tuning failed: too \[big"), "no worker has this GPU"]
    )
