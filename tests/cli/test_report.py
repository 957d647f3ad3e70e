from support.servers import result_for
from tilebook.cli.figures import config_text, rate_text
from tilebook.cli.tuning.report import Report, print_report
from tilebook.client.remote.replies import JobResult
from tilebook.tuner.books.grids import TOKENS
from tilebook.tuner.books.keys import make_problem


def row(m, n=4096, **fields):
    problem = make_problem(m, n, 4096, gpu="h100", **fields)
    return JobResult.from_json(problem._asdict() | vars(result_for(problem)) | {"status": "timed", "reason": None})


def printed(capsys, rows, every_row=False):
    print_report(Report(None, "done", None, [], rows), every_row=every_row)
    return capsys.readouterr().out


def test_a_models_table_shows_a_few_m_of_each_shape(capsys):
    rows = [row(m, n) for n in (512, 1024, 2048) for m in TOKENS]
    text = printed(capsys, rows)
    assert len(text.splitlines()) < 30
    assert text.count(f"{len(TOKENS)} values of m") == 3
    assert "include the quantize kernel" in text
    assert text.endswith(f"Problems: {len(rows)} timed. Mean gain 2.00x.\n")
    assert printed(capsys, rows, every_row=True).count(" 10.00 ") == len(rows)


def test_rows_show_the_key_fields_that_differ(capsys):
    text = printed(capsys, [row(16, timing="plain"), row(16, timing="plain", num_sms=112)])
    assert "n=4096 k=4096 112 SMs" in text
    assert "full space, plain timing" in text
    assert "quantize kernel" not in text


def test_the_rate_is_that_of_what_limits_the_problem():
    assert rate_text(row(4096).problem, 100.0) == "1374 TFLOP/s"  # 2 * 4096 ** 3 flops
    number, unit = rate_text(row(1).problem, 10.0).split()
    assert unit == "GB/s"
    assert 1677 <= int(number) <= 1690  # 4096 ** 2 bytes of weights, and little else


def test_an_op_or_a_field_of_a_newer_service_is_still_shown():
    problem = row(16).problem
    assert config_text(problem, {"tiles": 3}) == config_text(problem._replace(op="new"), {"tiles": 3}) == "tiles=3"
    assert rate_text(problem._replace(op="new"), 1.0) == ""
