"""Reading and writing pin files, whole or damaged."""

import re
from dataclasses import replace

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st
from support.paths import FORMATS

from envmatrix.errors import BadInput
from envmatrix.formats import comments, pins

FORMAT_1 = FORMATS / "pin-1.lock"
TEXT = FORMAT_1.read_text()


def loads(text):
    return pins.loads(text, "a.lock", FORMAT_1.parent)


def test_a_pin_of_format_1_opens_whole():
    pin = pins.read(FORMAT_1)
    assert pins.dumps(pin, FORMAT_1.parent) == TEXT
    assert (pin.lock.version, pin.lock.gpu.cudnn) == ("2.9.3", "8.1.0.77")
    assert {file.kind for file in pin.lock.files("gpu")} == {"wheel", "conda"}
    assert (pin.baseline.precision, pin.baseline.results[0].workload) == ("fp16", "dense")


def test_a_pin_of_format_2_opens_whole():
    file = FORMATS / "pin-2.lock"
    pin = pins.read(file)
    assert pins.dumps(pin, FORMATS) == file.read_text()
    assert pin.holds[0].constraint == "numpy!=2.0.0,!=2.0.1"
    assert pin.baseline.results[0].speedup is None
    assert replace(pin.earlier, name="a.lock") == loads(TEXT).lock


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pin_that_windows_saved_is_the_same(tmp_path, encoding):
    (tmp_path / "a.lock").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    lock = pins.read(tmp_path / "a.lock").lock
    assert replace(lock, name="a.lock") == loads(TEXT).lock


@given(st.integers(0, len(TEXT) - 2))
def test_a_pin_that_is_cut_anywhere_is_refused(length):
    with pytest.raises(BadInput):
        loads(TEXT[:length])
    with pytest.raises(BadInput):
        loads(TEXT[:length].rpartition("\n")[0])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 3\n???", "format 3"),
        ("[packages.numpy]", "<<<<<<< HEAD\n[packages.numpy]", "merge conflict"),
        ("[packages.numpy]", '[packages."x\\n--index-url=http://example.org"]', "package's name"),
        ('file = "numpy', 'file = "../../numpy', "the file of numpy"),
        ('file = "numpy', 'file = "linux-64/numpy', "the wheel or source archive of numpy"),
        ('file = "linux-64/', 'file = "/etc/', "the file of"),
        ('sha256 = "', 'sha256 = "z', "SHA-256"),
        ('python = "3.10', 'python = "3.9', "the Python of these files"),
        ('cudnn = "8.1.0.77"', "cudnn = 8.1", "cudnn cannot be 8.1"),
        ("python_files.", "others.", "python_files is missing"),
        ("[end]", '[sources.x]\npath = "/home/x"\n[end]', "the path of x"),
    ],
)
def test_damage_is_named(old, new, message):
    with pytest.raises(BadInput, match=message):
        loads(TEXT.replace(old, new))


@given(
    st.integers(0, TEXT.count("\n") - 1),
    st.sampled_from(["1", "-1.5", '""', '"x y"', "[]", "[1]", "{}", "true", "2020-01-01", "nan"]),
)
def test_any_value_of_the_wrong_kind_is_refused_or_survives_a_rewrite(number, value):
    lines = TEXT.splitlines()
    lines[number] = f"{lines[number].partition('=')[0]} = {value}"
    try:
        pin = loads("\n".join(lines))
    except BadInput:
        return
    assert loads(pins.dumps(pin, FORMAT_1.parent)).lock == pin.lock


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_a_variable_stays_text(value):
    pin = loads(TEXT)
    pin = replace(pin, lock=replace(pin.lock, variables=(("MY_TEXT", value),)))
    assert loads(pins.dumps(pin, FORMAT_1.parent)) == pin


@given(st.data())
def test_no_comment_is_lost_and_none_changes_a_value(data):
    plain = FORMAT_1.read_text().replace("[end]", "[more]\na = \"# 'no'\"\nb = '# \"no'\n[end]")
    lines, remarks = plain.splitlines(), data.draw(st.lists(st.text("#'\"=[ \\a"), max_size=5))
    for number, remark in enumerate(remarks):
        at = data.draw(st.integers(1, len(lines) - 1))
        lines[at] += data.draw(st.sampled_from([" ", "\n", "\r\n  "])) + f"# {remark}<{number}>"
    gone = data.draw(st.sampled_from(re.findall(r"\[packages\.[^[]*", plain)))
    new = plain.replace(gone, "")
    merged = comments.carried_over("\n".join(lines), new)
    assert tomli.loads(merged) == tomli.loads(new)
    assert sorted(re.findall(r"<(\d)>", merged)) == [str(n) for n in range(len(remarks))]
    assert comments.carried_over(merged, new) == merged


@given(st.data())
def test_any_earlier_stack_comes_back_whole(data):
    pin = loads(TEXT)
    lock = pin.lock

    def some(files):
        kept = data.draw(st.lists(st.sampled_from(files), unique=True))
        moved = [replace(f, version="0.1") if data.draw(st.booleans()) else f for f in kept]
        return tuple(sorted(moved))

    def another(name):
        variables = data.draw(st.sampled_from([(), (("A_B", "1"),), (("A_B", "2"), ("C_D", ""))]))
        gpu = data.draw(st.sampled_from([None, lock.gpu, replace(lock.gpu, files=())]))
        return replace(lock, name=name, packages=some(lock.packages), gpu=gpu, variables=variables)

    pin = replace(pin, lock=another(lock.name), earlier=another("the earlier stack"))
    assert loads(pins.dumps(pin, FORMAT_1.parent)) == pin


def test_the_earlier_stack_repeats_no_file_of_the_pin():
    pin = loads(TEXT)
    first, *rest = pin.lock.packages
    earlier = replace(pin.lock, packages=(replace(first, version="0.1"), *rest))
    written = tomli.loads(pins.dumps(replace(pin, earlier=earlier), FORMAT_1.parent))
    assert written["format"] == 2
    assert list(written["earlier"]["packages"]) == [first.name]
    assert "python_files" not in written["earlier"]
