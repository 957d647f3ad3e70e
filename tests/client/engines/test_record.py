import logging
import os

from tilebook.client.engines import record
from tilebook.client.runtime.kernel_set import Scope
from tilebook.tuner.ops.eligibility import Experts, Linear

LOG = logging.getLogger("engine")


def write(layer):
    record.write(LOG, Scope(frozenset(layer.families())))


def test_ranks_add_to_one_file_which_the_next_start_replaces(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_RECORD", str(file := tmp_path / "new" / "layers.csv"))
    for layer in Linear(256, 128), Experts(768, 2048, 16, 8, 128), Linear(256, 128):
        write(layer)
    assert file.read_text().splitlines() == [
        "op,m,n,k,groups,dtype,variant",
        'experts,,768,2048,16,fp8,"top_k=8,total=128"',
        "gemm,,256,128,1,fp8,",
        "quantize,,128,,1,bf16,",
    ]
    os.utime(file, (0, 0))
    write(Linear(8, 256))
    assert file.read_text().splitlines()[1:] == ["gemm,,8,256,1,fp8,", "quantize,,256,,1,bf16,"]


def test_a_file_that_cannot_be_written_costs_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TILEBOOK_RECORD", str(tmp_path))
    write(Linear(256, 128))
    assert "cannot write the file of TILEBOOK_RECORD" in caplog.text
