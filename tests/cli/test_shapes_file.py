import pytest

from tilebook import InputError
from tilebook.cli.tuning.shapes_file import read_shapes

SHAPES = [{"m": 16, "n": 2112, "k": 7168}, {"m": 4, "n": 512, "k": 256, "num_sms": 112, "timing": "plain"}]
CLEAN = "m,n,k,num_sms,timing\n16,2112,7168,,\n4,512,256,112,plain\n"


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "shapes.csv"
    path.write_bytes(text.encode(encoding))
    return read_shapes(path)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param("\ufeff" + CLEAN.replace("\n", "\r\n"), id="BOM and CRLF"),
        pytest.param("sep=;\n" + CLEAN.replace(",", ";"), id="semicolons"),
        pytest.param(CLEAN.replace(",", "\t"), id="tabs"),
        pytest.param("".join(f"x y,{line}\n" for line in CLEAN.split()), id="a further column"),
        pytest.param(CLEAN.replace("m,n,k,num_sms", '"M", "N" ,K,Num SMs').replace("plain", "Plain"), id="case"),
        pytest.param("Our shapes,,\n\n" + CLEAN.replace("\n", ",\n,,,,\n\n# a note\n"), id="title and blanks"),
        pytest.param(CLEAN.replace("112,p", "112.0,p").replace("7168,,", "7168"), id="floats and short rows"),
        pytest.param(CLEAN.replace("\n", "\r"), id="CR"),
        pytest.param(f"```csv\n{CLEAN}```\n", id="Markdown fences"),
        pytest.param(CLEAN + "Total,2624,7424,112,\n", id="a total under m"),
        pytest.param("layer," + CLEAN.replace("\n", "\nqkv,", 2) + "Grand Total:,20,2624,7424\n", id="a total"),
        pytest.param(CLEAN.replace("\n", "," * 16_000 + "\n"), id="all of a spreadsheet's empty columns"),
    ],
)
def test_a_spreadsheets_file_reads_like_a_clean_one(tmp_path, text):
    assert read(tmp_path, text).shapes == SHAPES


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "line 1: there is no header"),
        ("16,2112,7168\n", "line 1: there is no header"),
        ("m,n,k\n", "line 1: no shapes"),
        ("\nm,n,k,group\n1,8,128,2\n", "line 2: the column 'group'"),
        *(
            (f"m,n,k,{name}\n1,8,128,2\n", "looks like a misspelling")
            for name in ("Num Groups", "sms", "dtpye", "type", "GPU name")
        ),
        ("m,n,k,M\n1,8,128,2\n", "line 1: the column m appears twice"),
        ("m,n,k\n\n16,2,112,7168\n", "line 3: '7168' is in column 4"),
        ("m;n;k\n4.000;512;256\n", "line 2: m: must be a whole number"),
        ("m,n,k\n#N/A,512,256\n", "line 2: m: must be a whole number"),
        ("m,n,k\n16,512,256\n16,256,128\n32,768,384\n", "line 4: its sizes are the sums of those above"),
        ("layer,n,k\nq,512,256\no,256,128\nYhteensä,768,384\n", "line 4: its sizes are the sums of those above"),
        ("```\nm,n,k\n16,512,256\n```\nAny more?\n", "line 5: m: must be a whole number"),
        ("m,n,k\n1.5,512,256\n", "line 2: m: must be a whole number"),
    ],
)
def test_a_fault_names_its_line(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, text)


def test_shapes_that_only_resemble_a_total_are_kept(tmp_path):
    sweep = "".join(f"{size},{size},{size},total tokens\n" for size in (1024, 2048, 3072))
    assert len(read(tmp_path, f"m,n,k,remark\n{sweep}").shapes) == 3
    assert len(read(tmp_path, 'variant,m,n\n"top_k=8, total=128",1,8\n').shapes) == 1


@pytest.mark.parametrize(
    ("header", "row", "count", "complaint"),
    [
        ("m,n,k\n", "16,512,256\n", 3_000_000, "over the limit of 8 MiB"),
        ("m,n,k\n", "\n", 2_000_000, "1,048,576 lines"),
        ("m,n,k\n", "16,512,256\n", 50_001, "line 50002: there are more rows than the 50,000"),
        ("m,n,k", ",x", 4_000_000, "line 1: the header may have 256 columns"),
    ],
)
def test_a_file_beyond_the_limits_is_refused(tmp_path, header, row, count, complaint):
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, header + row * count)


@pytest.mark.parametrize("cell", ['"top_k=8,total=128"', "top_k=8, total=128"])
def test_a_variant_is_read_with_or_without_quotes(tmp_path, cell):
    shapes = read(tmp_path, f"m,variant,n\n1,{cell},8\n2,,8\n").shapes
    assert shapes == [{"m": 1, "variant": "top_k=8,total=128", "n": 8}, {"m": 2, "n": 8}]


def test_further_columns_are_named_and_left_out(tmp_path):
    file = read(tmp_path, "layer,m,n,op,op name,variant,remarks,time_us\nqkv,1,8,experts,e,top_k=8,total=16,tp=8,3.5\n")
    assert file.shapes == [{"m": 1, "n": 8, "op": "experts", "variant": "top_k=8,total=16"}]
    assert file.ignored == ["layer", "op_name", "remarks", "time_us"]


def test_another_encoding_says_how_to_save_the_file(tmp_path):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(tmp_path, CLEAN, "utf-16")
