"""`tilebook bench vllm --real-weights`."""

import math

import pytest

from tilebook.cli.live.model import checkpoint_folder
from tilebook.cli.live.perplexity import Text, default_text, perplexity, read_text
from tilebook.kernels.errors import InputError


@pytest.mark.parametrize("flags", [[], ["--serve", "--load=1,1,8,8"]], ids=["steps", "serve"])
def test_the_checkpoint_is_loaded_as_it_is_and_both_sides_read_the_text(bench, flags):
    bench.use_checkpoint()
    (bench.site.folder / "mine.txt").write_text("a word " * 300)
    report = bench.report("--real-weights", "--text=mine.txt", "--rounds=1", *flags)
    assert report["perplexity"] == pytest.approx({"text": "mine.txt", "tokens": 598, "stock": 8, "tilebook": 9})
    for start in bench.starts().values():
        assert (start["model"], start["weights"]) == (str(bench.model), [])
        assert not start["arguments"].keys() & {"load_format", "tokenizer", "skip_tokenizer_init"}


def test_the_default_text_needs_no_file(bench):
    bench.use_checkpoint()
    done = bench.run("--real-weights", "--rounds=1")
    assert "Perplexity on 8,176 tokens of Python's language reference: stock 8.000, Tilebook 9.000." in done.out


def test_a_folder_without_weights_is_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="holds no weights"):
        checkpoint_folder(str(tmp_path))


def test_perplexity_is_the_geometric_mean_of_the_odds_against_each_token():
    assert perplexity([math.log(1 / 2), math.log(1 / 8)]) == pytest.approx(4)
    assert perplexity([-9999.0]) == math.inf


def test_every_passage_has_a_token_to_predict():
    assert list(map(len, Text("t", "").passages(range(1025)))) == [512, 512]
    assert list(map(len, default_text().passages(range(20_000)))) == [512] * 16
    with pytest.raises(InputError, match="fewer than two tokens"):
        Text("t", "").passages([1])


def test_a_text_from_windows_reads_as_a_clean_one(tmp_path):
    (file := tmp_path / "t.txt").write_bytes("é\r\nb".encode("utf-8-sig"))
    assert read_text(file).content == "é\nb"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b" \n", "is empty"), ("é".encode("utf-16"), "not UTF-8"), (b"a\0b\0", "not UTF-8"), (b"a" * (5 << 20), "4 MiB")],
    ids=["empty", "utf-16", "utf-16 without a mark", "large"],
)
def test_a_text_that_cannot_be_read_is_refused(tmp_path, data, cause):
    (file := tmp_path / "t.txt").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_text(file)
