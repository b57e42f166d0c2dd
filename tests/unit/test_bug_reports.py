"""Reading the versions in a bug report, and what an installer printed."""

import textwrap
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.damage import damaged
from support.reports import COLLECT_ENV, ISSUE_FORM, REPORTS

from envmatrix.errors import BadInput
from envmatrix.formats.listings import reader
from envmatrix.formats.listings.contents import interpret, release_of

FREEZE = "".join(f"lib{letter}==1.0\n" for letter in "abcdefghij")


def read(text):
    return interpret(reader.parse(text, "a.txt"), "a.txt")


def packages(text):
    return dict(read(text).summary.packages)


@pytest.mark.parametrize(("text", "components", "expected"), REPORTS.values(), ids=REPORTS)
def test_each_report_gives_its_versions_and_nothing_else(text, components, expected):
    in_a_message = f"Hello\n\nIt got slow on tensorflow 2.6.\n```\n{text}```\nloss: 0.25\nThanks\n"
    quoted = textwrap.indent(in_a_message, "> ")
    for saved in (text, text.replace("\n", "\r\n"), textwrap.indent(text, "    "), quoted):
        summary = read(saved).summary
        assert (summary.python, summary.cuda, summary.cudnn) == components
        assert dict(summary.packages) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("TensorFlow version\n2.10.1\nPython version\n3.10", {"tensorflow": "2.10.1"}),
        ("TF version: tf-nightly 2.16.0-dev20231103", {"tensorflow": "2.16.0.dev20231103"}),
        ("Ubuntu 20.04\nPython 3.8\nCUDA 11.2\nTensorFlow 2.5.0", {"tensorflow": "2.5.0"}),
        ("Python 3.8, PyTorch 1.13.1 and CUDA 11.7", {"torch": "1.13.1"}),
        ("Name: torch\nVersion: 2.2.2\nRequires: sympy", {"torch": "2.2.2"}),
        ("TensorFlow version: nightly, on CUDA 11.2\nKeras version: 3.1.1", {"keras": "3.1.1"}),
        (
            "### What jax/jaxlib version are you using?\n\njax v0.4.14, jaxlib v0.4.13",
            {"jax": "0.4.14", "jaxlib": "0.4.13"},
        ),
        ("# tensorflow version: 2.4.1\nsix==1.16.0", {"six": "1.16.0"}),
        ("### TensorFlow version\n\ntag: tf.2.11.0", {"tensorflow": "2.11.0"}),
        ("Mine:\n```shell\nsix==1.16.0\n```", {"six": "1.16.0"}),
        ("torch: 2.2.2\nDocker version: 24.0.5", {"torch": "2.2.2"}),
    ],
    ids=range(11),
)
def test_versions_are_found_as_people_write_them(text, expected):
    assert {n: v for n, v in packages(text).items() if n != "python"} == expected


@pytest.mark.parametrize(
    "answer", ["11.8/8.6", "11.8, cuDNN 8.6", "nvidia-cudnn-cu11==8.6, cudatoolkit=11.8"]
)
def test_cuda_and_cudnn_share_one_answer(answer):
    summary = read(f"TensorFlow version: 2.13.0\nCUDA/cuDNN version: {answer}").summary
    assert (summary.cuda, summary.cudnn) == ("11.8", "8.6")


def test_a_report_with_two_frameworks_says_how_to_choose():
    contents = read("PyTorch version: 2.0.1\nTensorflow version: 2.12.0")
    assert contents.notes[-1].endswith("FILE,ENVMATRIX_FRAMEWORK=torch.")


def test_a_series_means_its_newest_release():
    assert release_of("tensorflow", read(ISSUE_FORM).framework).version == "2.9.3"


def test_a_label_that_is_no_known_project_is_named_and_not_installed():
    contents = read("PyTorch version: 2.1.0\nLabkit version: 1.2\nGCC version: 9.4.0\n")
    assert not contents.packages
    assert contents.notes[-1].endswith("NAME==VERSION: labkit 1.2.")


@pytest.mark.parametrize(
    "text",
    [
        "- TensorFlow version:\n- Python version: 3.9\n```\nepochs=10\nsize=32\n```\n",
        "It fails here, and I do not know why.\n```\ndef f(x):\n    return [x]\n```\n",
        "Successfully installed the driver\nDownloading cifar-10.tar.gz\n",
    ],
    ids=range(3),
)
def test_code_and_sentences_are_not_packages(text):
    with pytest.raises(BadInput, match="lists no packages"):
        read(text)


def test_a_whole_listing_outweighs_the_form_above_it():
    contents = read(f"{ISSUE_FORM}Here is all of it:\n{FREEZE}tensorflow==2.10.1\n")
    assert (contents.summary.version, contents.summary.python) == ("2.10.1", "3.9")
    assert len(contents.packages) == 10
    assert "Given twice: tensorflow 2.10.1 is taken and not 2.9." in contents.notes


@pytest.mark.parametrize(("listed", "taken"), [("2.9.1", "2.9.1"), ("2.4.0", "2.9")])
def test_a_short_list_only_adds_to_the_form(listed, taken):
    found = packages(f"{ISSUE_FORM}I tried these:\ntensorflow=={listed}\nsix==1.16.0\n")
    assert found == {"tensorflow": taken, "six": "1.16.0"}


def test_collect_env_keeps_condas_builds_and_stays_about_pytorch():
    rows = (
        "[conda] pytorch     2.1.0   py3.10_cuda11.8_0   pytorch\n"
        "[conda] tensorflow  2.12.0  mkl_py310h1_0\n"
    )
    contents = read(COLLECT_ENV + rows)
    assert contents.summary.framework == "torch"
    assert contents.framework.conda.channel == "pytorch"


def test_two_reports_that_disagree_are_refused():
    with pytest.raises(BadInput, match=r"two reports .* disagree on numpy"):
        read(COLLECT_ENV + COLLECT_ENV.replace("1.26.0", "1.24.0"))


def test_two_lists_are_not_joined_in_silence():
    text = "Mine:\na==1\nb==1\nc==1\nAnd my other one:\nd==1\ne==1\nf==1\n"
    assert read(text).notes[-1].startswith("Lines 2 to 4 and 6 to 8 are joined")


@pytest.mark.parametrize(
    "log",
    [
        "Collecting six\nObtaining file:///src/lab\nSuccessfully installed lab-0.1 six-1.16.0",
        "Collecting lab@ git+https://me:s3cr3t@example.org/lab\n"
        "Successfully installed lab-0.1 six-1.16.0",
        "Installed 2 packages in 1ms\n + lab==0.1 (from file:///src/lab)\n + six==1.16.0",
    ],
    ids=range(3),
)
def test_what_an_installer_took_from_no_index_is_not_taken_for_pypis(log):
    lab, six = read(log).packages
    assert lab.location.endswith("/lab")
    assert "s3cr3t" not in lab.location
    assert six.location is None


def test_an_installation_that_failed_gives_what_it_fetched():
    log = (
        "#8 1.20 Collecting torch\n#8 1.31   Using cached torch-2.2.1-cp39-cp39-linux_x86_64.whl\n"
        "#8 1.52   Using cached torch-2.2.0%2Bcpu-cp39-cp39-linux_x86_64.whl (1 MB)\n#8 2.00 ERROR"
    )
    contents = read(log)
    assert (contents.summary.version, contents.summary.python) == ("2.2.0+cpu", "3.9")
    assert any("did not finish" in note for note in contents.notes)


@given(
    st.dictionaries(
        st.from_regex(r"[a-z]{2,8}(-[a-z0-9]{1,9}){0,2}[0-9]", fullmatch=True),
        st.from_regex(r"[0-9]{1,4}(\.[0-9]{1,3}){1,3}(rc1|\.post2|\+cu113)?", fullmatch=True),
        min_size=1,
    ),
    st.sampled_from(
        [
            "Successfully installed {}-{}",
            "Requirement already satisfied: {} in /a (from b (c)) ({})",
            " + {}=={}",
            "[pip3] {}=={}",
            "[conda] {:20} {:10} pypi_0    pypi",
        ]
    ),
)
def test_whatever_an_installer_prints_is_read_back(listed, form):
    text = "\n".join(form.format(*pair) for pair in listed.items())
    assert {entry.name: entry.version for entry in reader.parse(text, "a.txt").entries} == listed


@given(st.sampled_from([text for text, _, _ in REPORTS.values()]).flatmap(damaged))
def test_a_damaged_report_is_read_or_refused(text):
    with suppress(BadInput):
        assert all(name.isprintable() for name in packages(text))
