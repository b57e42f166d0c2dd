"""A search gives the same exact list on every storage, and says what matched."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.registries import KINDS, from_git, in_process, push, run_of

from envmatrix.errors import BadInput
from envmatrix.model.registry import Flagging

BASE_1, BASE_2, OTHER = "vision/baseline@1", "vision/baseline@2", "nlp/resnet50@1"
KERAS = '[packages.keras]\nversion = "{}"\nfile = "keras.whl"\nsha256 = "' + "a100" * 16 + '"\n'

EXPECTED = {
    "cudnn 9": {BASE_2: ("cudnn 9.1.0.70",)},
    "cuDNN v9.x": {BASE_2: ("cudnn 9.1.0.70",)},
    "cudnn8.6": {BASE_1: ("cudnn 8.6.0.163",)},
    "cudnn-8.6": {BASE_1: ("cudnn 8.6.0.163",)},
    "cudnn == 8.6": {BASE_1: ("cudnn 8.6.0.163",)},
    "8.6": {BASE_1: ("cudnn 8.6.0.163",)},
    "cudnn 7": {},
    "keras 3": {BASE_2: ("keras 3.6.0",)},
    "keras3.6": {BASE_2: ("keras 3.6.0",)},
    "keras": {BASE_2: ("keras 3.6.0",), BASE_1: ("note", "keras 2.13.1")},
    "tf2.13,keras=2": {BASE_1: ("tensorflow 2.13.1", "keras 2.13.1")},
    "tf 2.1": {},
    "urllib3": {OTHER: ("urllib3 1.0",)},
    "urllib3 1": {OTHER: ("urllib3 1.0",)},
    "opencv": {BASE_1: ("opencv-python 1.0",)},
    "A100": {OTHER: ("note",), BASE_1: ("measured on NVIDIA A100-SXM4-40GB",)},
    "stable": {BASE_1: ("tag stable",)},
    "next": {},
    "stable a100": {BASE_1: ("tag stable", "measured on NVIDIA A100-SXM4-40GB")},
    "flagged": {BASE_2: ("flag 1",)},
    "flag 1": {BASE_2: ("flag 1",)},
    "flag=2": {},
    "vision/baseline@1": {BASE_1: (BASE_1,)},
    "registry:Vision/Baseline@stable": {BASE_1: ("vision/baseline@stable",)},
    "baseline@latest": {BASE_2: ("vision/baseline@latest",)},
    "vision/base": {BASE_2: ("name",), BASE_1: ("name",)},
    "resnet50": {OTHER: ("name",)},
    "batch=64": {OTHER: ("note",)},
    "CUDA_VISIBLE_DEVICES=": {OTHER: ("CUDA_VISIBLE_DEVICES=",)},
    "CUDA_VISIBLE_DEVICES=0": {},
    "abcdef1": {BASE_2: ("tool (git abcdef1abcde)",)},
    "abcdef1" * 5: {BASE_2: ("tool (git abcdef1abcde)",)},
}
PIECES = [*EXPECTED, "flag", "=", "@", ",", "/", ".", "-", "%", "_", "é", "#tag", "$", "0", "tool"]


@pytest.fixture(scope="module", params=KINDS)
def registry(request, tmp_path_factory):
    with in_process(request.param, tmp_path_factory.mktemp("lab"), request) as opened:
        first = push(
            opened,
            "vision/baseline",
            "the last before Keras 3",
            version="2.13.1",
            cudnn="8.6.0.163",
            package="opencv-python",
            more=KERAS.format("2.13.1"),
        )
        more = KERAS.format("3.6.0") + from_git("abcdef1" * 5)
        note = "unstable since 3fa100b, on the A1000"
        push(opened, "vision/baseline", note, version="2.18.0", cudnn="9.1.0.70", more=more)
        hidden = '[env]\nCUDA_VISIBLE_DEVICES = ""'
        push(opened, "nlp/resnet50", "batch=64 fits an A100", package="urllib3", more=hidden)
        for tag, number in (("stable", 2), ("stable", 1), ("next", 2), ("next", None)):
            opened.tag("vision/baseline", tag, number)
        opened.add_run("vision", run_of(first.version, "NVIDIA A100-SXM4-40GB", 2.0))
        opened.flag(Flagging("keras=3.6.0", "It breaks resizing"))
        yield opened


def test_each_search_finds_its_versions_and_says_what_matched(registry):
    assert {search: registry.versions(search).matches for search in EXPECTED} == EXPECTED


def test_a_range_is_refused_with_a_search_that_works(registry):
    with pytest.raises(BadInput, match="cannot have a range") as refused:
        registry.versions("keras>=3")
    assert refused.value.hint.endswith("keras=3")


@settings(max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3), st.sampled_from(["", " "]))
def test_whatever_a_search_finds_it_can_explain(registry, pieces, glue):
    search = glue.join(pieces)
    page = registry.versions(search)
    has_terms = search.strip(", ")
    assert [v.reference for v in page.versions if has_terms and not page.matches[v.reference]] == []
