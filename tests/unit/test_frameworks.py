"""PyTorch and JAX in stack names, matrices and listings."""

import pytest

from envmatrix.errors import BadInput
from envmatrix.stacks import rules
from envmatrix.stacks.names import parse_stack


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("torch2.1", ("torch2.1.2", "12.1.105", "8.9.2.26")),
        ("PyTorch1.12.0", ("torch1.12.0", "10.2", "7.6.5")),
        ("torch2.4,cudnn=9.5", ("torch2.4.1,cudnn=9.5", "12.1.105", "9.5")),
        ("jax0.4.30", ("jax0.4.30", "12.5.82", "9.1.1.17")),
        ("tf2.14,torch=2.1", ("tf2.14.1,torch=2.1", "11.8.89", "8.7.0.84")),
        ("py3.9,torch=1.13", ("py3.9,torch=1.13", None, None)),
    ],
)
def test_a_release_has_its_own_cuda(name, expected):
    found = rules.summarise(parse_stack(name))
    assert (found.name, found.cuda, found.cudnn) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("torch2.1,cuda=11.8", "comes with its own CUDA 12.1"),
        ("torch1.12,cudnn=8.1", "comes with its own"),
        ("torch2.4,cudnn=8.9", "too old for PyTorch"),
        ("torch2.14,driver=535", "too old for CUDA 13.0"),
        ("jax0.4.32", "there is no JAX 0.4.32"),
    ],
)
def test_what_cannot_work_is_refused(name, message):
    with pytest.raises(BadInput, match=message):
        rules.summarise(parse_stack(name))


def test_a_matrix_includes_another_framework_as_a_stack_of_its_own(cli):
    cli.write("m.yaml", "axes: {tensorflow: [2.14]}\ninclude: [{torch: 2.1}]\n")
    stacks = cli.json("matrix", "m.yaml")["stacks"]
    assert [stack["framework"] for stack in stacks] == ["tensorflow", "torch"]
    cli.write("m.yaml", "axes: {tensorflow: [2.14], jax: [0.5]}\n")
    assert "one framework" in cli("matrix", "m.yaml", code=2).stderr
    assert "envmatrix run" in cli("bisect", "--from", "tf2.14", "--to", "torch2.1", code=2).stderr


def test_a_listing_of_pytorch_names_it_as_the_framework(cli):
    cli.write("conda.txt", "python=3.9.16=h7a1cb2a_0\npytorch=2.0.1=py3.9_cuda11.7_cudnn8.5.0_0\n")
    found = cli.json("import", "conda.txt")
    assert found["stack"]["framework"] == "torch"
    assert found["likely"]["cudnn"] == "8.5.0.96"
