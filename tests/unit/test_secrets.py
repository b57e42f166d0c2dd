"""Telling secrets from settings, and masking them."""

import os
import random
import string
import uuid
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.secrets import SECRETS, TOKEN

from envmatrix.model import secrets
from envmatrix.model.masking import Mask
from envmatrix.report import layout
from envmatrix.rounds.log import WorkerLog

SETTINGS = {
    "MY_SWITCH": "on",
    "MAX_TOKENS": "4096",
    "LEARNING_RATE": "1e-3",
    "MY_ARCH": "resnet50v2",
    "MY_DEVICE": "cuda:0",
    "MY_POLICY": "mixed_float16",
    "TOKENIZERS_PARALLELISM": "false",
    "CUDA_VISIBLE_DEVICES": "",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "KMP_AFFINITY": "granularity=fine,compact,1,0",
    "PYTHONWARNINGS": "ignore::DeprecationWarning",
    "PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb:128,expandable_segments:True",
    "TORCH_CUDA_ARCH_LIST": "8.0;8.6+PTX",
    "XLA_FLAGS": "--xla_gpu_enable_triton_gemm=false --xla_disable_hlo_passes=layout-assignment",
    "TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_DENYLIST_ADD": "DepthwiseConv2dNativeBackpropFilter",
}


@pytest.mark.parametrize(("name", "value"), SECRETS.items())
def test_a_secret_is_neither_stored_nor_shown(name, value):
    assert secrets.is_private(name, value)
    shown = "postgresql://****@db/runs" if name == "MY_DB" else "****"
    assert secrets.shown_value(name, value) == shown
    assert secrets.redact_command([f"tf2.9,{name}={value}"]) == [f"tf2.9,{name}={shown}"]
    assert layout.command(f"tf2.9,{name}={shown},a=1") == f'tf2.9,{name}="${{{name}:?}}",a=1'


@pytest.mark.parametrize(("name", "value"), SETTINGS.items())
def test_a_plain_setting_is_stored(name, value):
    assert not secrets.is_private(name, value)


@pytest.mark.parametrize("value", ["google/bert-base", "--fast --steps=3", "/data/x8f7s9d2k1"])
def test_other_words_and_paths_are_shown_but_not_stored(value):
    assert secrets.is_private("MY_CHOICE", value)
    assert secrets.shown_value("MY_CHOICE", value) == value


def test_a_command_with_no_secret_is_recorded_as_it_is():
    words = ["docker:a/b:tag@sha256:ab", "--extract", r"per token: (\d+)", "--max-tokens", "512"]
    words += ["--key-dim", "1024", "--key-dim=64", "--use-auth-token", "true"]
    words += ["--pass-env", "HF_TOKEN", "--pass-env=http_proxy"]
    assert secrets.redact_command(words) == words


@pytest.mark.parametrize("value", ["MY_TOKEN=letmein1", "hf_q8Zk2LmX0aPw7RbT"])
def test_a_secret_that_is_given_for_a_variables_name_is_masked(value):
    assert secrets.redact_command(["--pass-env", value]) == ["--pass-env", "****"]


@pytest.mark.parametrize(
    "words",
    [
        ["sh", "-c", "python train.py --api-key 'letmein1' --epochs 2"],
        ["sh", "-c", "MY_TOKEN=letmein1 python train.py"],
        ["-H", "Authorization: Bearer letmein1"],
    ],
)
def test_a_secret_inside_one_word_of_a_command_is_masked(words):
    assert "letmein1" not in " ".join(secrets.redact_command(words))
    assert Mask({}, command=words).text("got letmein1.") == "got ****."


@pytest.mark.parametrize("stack", ["py3.10,PASSWORD=letmein", "absent.lock,HF_TOKEN=letmein"])
def test_an_error_does_not_repeat_a_secret_that_it_could_not_read(cli, stack):
    assert "letmein" not in cli("run", stack, code=2).stderr


def test_a_random_key_is_secret_under_any_name():
    chance = random.Random(0)
    alphabets = (string.ascii_letters + string.digits, string.hexdigits[:16], string.ascii_letters)
    keys = [
        "".join(chance.choices(a, k=n)) for a in alphabets for n in (32, 40) for _ in range(300)
    ]
    keys += (str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(300))
    assert [key for key in keys if not secrets.is_private("MY_THING", key)] == []
    assert [key for key in keys if not secrets.is_secret("TF_THING", key)] == []


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("DB_PASS", "it's\\odd", repr("it's\\odd")),
        ("MY_DB", "postgresql://lab:h%40rse@db/runs", "password h@rse refused"),
        ("MY_ALERTS", SECRETS["MY_ALERTS"], "retries exceeded: /services/T000/B000/abcdef"),
        ("MY_STORE", SECRETS["MY_STORE"], "{'Password': 'correct'}"),
        ("DEPLOY_KEY", f"-----BEGIN-----\n{TOKEN}\n-----END-----", f"line 2: {TOKEN}"),
    ],
)
def test_a_secret_is_masked_in_part_and_as_it_is_quoted(name, value, said):
    assert "****" in Mask({name: value}).text(said)


def test_the_hosts_ordinary_variables_garble_no_log():
    host = {"USER": "ab12cd34", "PWD": "/home/ab12cd34", "USE_AUTH": "true", "DB_PASS": "port"}
    host |= {"HF_TOKEN_PATH": "/home/ab12cd34", "VIRTUAL_ENV": "/envs/3f2a9c0d3f2a9c0d"}
    text = 'File "/home/ab12cd34/a.py", from /envs/3f2a9c0d3f2a9c0d: import is true'
    assert Mask(host).text(text) == text


@given(st.lists(st.integers(0, 70_100), max_size=3), st.integers(69_990, 70_030))
def test_a_secret_is_masked_wherever_the_output_is_cut(tmp_path_factory, cuts, last_cut):
    path = tmp_path_factory.mktemp("log") / "log"
    log, said = WorkerLog(path, Mask({"HF_TOKEN": TOKEN})), b"\xff" * 70_000 + TOKEN.encode() + b"!"
    ends = sorted({0, *cuts, last_cut, 80_000})
    for start, end in pairwise(ends):
        os.write(log.inlet, said[start:end])
        with log._copying:
            log._copy()
    os.close(log.inlet)
    log.flush()
    assert path.read_bytes() == b"\xff" * 70_000 + b"****!"
