"""Reading a MODEL argument. The Hub is replaced throughout, so that no test can reach the network."""

import json
from unittest.mock import Mock

import huggingface_hub
import pytest
from huggingface_hub import errors

from tilebook.kernels.errors import InputError
from tilebook.tuner.plans import load_config
from tilebook.tuner.plans.source import MAX_CONFIG_BYTES

CONFIG = {"hidden_size": 768, "name": "é"}
MODELOPT = {"quantization": {"quant_algo": "FP8"}}


@pytest.fixture(autouse=True)
def download(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", mock := Mock())
    return mock


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "org" / "model" / "config.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(CONFIG))
    return path


def refusal(model):
    with pytest.raises(InputError) as raised:
        load_config(str(model))
    assert raised.value.field == "model"
    assert "\n" not in raised.value.reason
    return raised.value.reason


def test_a_file_or_its_folder_wins_over_an_id_of_that_name(file, download):
    assert load_config(str(file)) == load_config("org/model") == CONFIG
    download.assert_not_called()


def test_an_id_fetches_only_the_config_and_its_format(file, download):
    download.side_effect = [str(file), errors.RemoteEntryNotFoundError("404", response=Mock(headers={}))]
    assert load_config("org/other-1.5B") == CONFIG
    assert [call.args[1] for call in download.call_args_list] == ["config.json", "hf_quant_config.json"]
    (other := file.with_name("other.json")).write_text(json.dumps(MODELOPT))
    download.side_effect = [str(file), str(other)]
    assert load_config("org/other-1.5B") == CONFIG | {"quantization_config": MODELOPT}


@pytest.mark.parametrize("name", ["hf_quant_config.json", "config.hf_quant_config.json"])
def test_the_format_beside_a_config_counts_unless_it_has_its_own(file, name):
    file.with_name(name).write_text(json.dumps(MODELOPT))
    assert load_config(str(file)) == load_config("org/model") == CONFIG | {"quantization_config": MODELOPT}
    file.with_name(name).write_text("{")
    assert name in refusal(file)
    file.write_text(json.dumps(own := CONFIG | {"quantization_config": {"quant_method": "fp8"}}))
    assert load_config(str(file)) == own


def test_a_mixed_checkpoint_may_list_its_layers_only_beside_its_config(file):
    file.with_name("hf_quant_config.json").write_text(json.dumps(MODELOPT))
    own = {"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION"}
    for stated, expected in (own, MODELOPT), (listed := own | {"quantized_layers": {}}, listed):
        file.write_text(json.dumps({"quantization_config": stated}))
        assert load_config(str(file)) == {"quantization_config": expected}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(file, encoding):
    file.write_text(json.dumps(CONFIG, indent=2, ensure_ascii=False), encoding=encoding, newline="\r\n")
    assert load_config(str(file)) == CONFIG


@pytest.mark.parametrize("path", ["confg.json", "org/confg.json", "./model", "../model", "/no/model", "a/b/c", "a\0\n"])
def test_a_mistyped_path_never_goes_to_the_hub(path, download):
    assert refusal(path) == f"there is no file or folder {path!r}"
    download.assert_not_called()


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (errors.RepositoryNotFoundError("404\nlong", response=Mock(headers={})), "no public model"),
        (errors.GatedRepoError("403", response=Mock(headers={})), "gated"),
        (errors.RemoteEntryNotFoundError("404", response=Mock(headers={})), "no config.json"),
        (errors.LocalEntryNotFoundError("offline"), "network"),
    ],
)
def test_a_failed_download_allows_for_a_mistyped_folder(download, error, words):
    download.side_effect = error
    reason = refusal("models/lama")
    assert reason.startswith("there is no file or folder 'models/lama', and ")
    assert words in reason


def test_a_folder_without_a_config_is_refused(tmp_path):
    assert "holds no config.json" in refusal(tmp_path)


def test_an_empty_or_overlong_name_is_refused():
    assert "is empty" in refusal("")
    assert len(refusal("x" * 5000)) < 300


@pytest.mark.parametrize(
    "data", [b"", b"{", b"\xff\x80{}", b"[]", b"[" * 200_000, b"9" * 5000], ids=lambda data: repr(data[:4])
)
def test_a_file_without_a_json_object_is_refused(file, data):
    file.write_bytes(data)
    assert "JSON" in refusal(file)


def test_the_size_limit_is_exact(file):
    file.write_bytes(b"{}".ljust(MAX_CONFIG_BYTES))
    assert load_config(str(file)) == {}
    file.write_bytes(b"{}".ljust(MAX_CONFIG_BYTES + 1))
    assert "over 8 MiB" in refusal(file)
