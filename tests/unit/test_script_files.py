"""Telling a script from a workload file, and reading a notebook."""

import ast
import json
import random
import sys

import pytest

from envmatrix.errors import BadInput
from envmatrix.formats import notebooks
from envmatrix.measure import scripts, user_code, workloads
from envmatrix.model.measurement import Command
from envmatrix.probe.scripts import places

NET = "def model(): ...\ndef build(): ...\ntrained = build()"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(NET)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "model.py").write_text(NET)
    return tmp_path


def workload_of(folder, source, name="work.py"):
    (folder / name).write_bytes(source if isinstance(source, bytes) else source.encode())
    return workloads.chosen([name])[0]


def notebook(*sources):
    cells = [{"cell_type": "markdown", "source": ["import nothing"]}]
    cells += [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    return json.dumps({"nbformat": 4, "cells": cells}, indent=1)


@pytest.mark.parametrize(
    "source",
    [
        "def model(): ...",
        "async def make_step(precision): ...",
        "class model(Module): ...",
        "from net import model",
        "from net import build as model",
        "from net import *",
        "from installed import ResNet as model",
        "from installed import *",
        "import net\nmodel = net.build",
        "model = lambda: Net()",
        "model = functools.partial(build, width=8)",
        "make_step = Steps(8)",
        "def sized(n):\n    def make(): ...\n    return make\nmodel = sized(8)",
        "try:\n    from net import model\nexcept ImportError:\n    pass",
        "def model(): ...\nif __name__ == '__main__':\n    model = model()\n    model.fit()",
    ],
)
def test_a_file_with_a_function_of_either_name_is_a_workload(folder, source):
    assert not workload_of(folder, source).is_script


@pytest.mark.parametrize(
    "source",
    [
        "model = Sequential()\nmodel.fit(x)",
        "model: Net = Net().to('cuda')",
        "net = Net()\nmodel = net\ntrain(model)",
        "def model(): ...\nmodel = model()\nmodel.fit(x)",
        "def main():\n    def model(): ...\nmain()",
        "class Trainer:\n    def model(self): ...\nTrainer().run()",
        "import model\ntrain(model.Net())",
        "from parts import model\ntrain(model)",
        "from net import trained as model\ntrain(model)",
        "from installed import model\nmodel.fit(x)",
        "from keras.layers import *\nSequential().fit(x)",
        "\ufeffmodel = Sequential()\r\nmodel.fit(x)\r\n",
    ],
)
def test_any_other_file_is_a_script(folder, source):
    assert workload_of(folder, source).is_script


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("!pip install it's\nx = 1", "[]\nx = 1"),
        ("if x:\n    %matplotlib inline", "if x:\n    []"),
        ("files = !ls", "files = []"),
        ("!wget a \\\n  -O b\nx = 1", "[]\nx = 1"),
        ("%time fit(x)", "fit(x)"),
        ("%%time\nfit(x)", "fit(x)"),
        ("%%bash\necho it's", ""),
        ("fit?", "pass"),
        ("  x = 1\n  y = 2", "x = 1\ny = 2"),
        ("x = (7\n% 2\n!= 0)", "x = 7 % 2 != 0"),
        ("x = '''\n!not a shell line\n'''", "x = '\\n!not a shell line\\n'"),
    ],
)
def test_a_notebook_loses_its_magics_and_nothing_else(folder, cell, python):
    (folder / "a.ipynb").write_text(notebook(cell))
    assert ast.dump(ast.parse(notebooks.code(folder / "a.ipynb"))) == ast.dump(ast.parse(python))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_notebooks_imports_are_read_however_it_was_saved(folder, encoding):
    text = notebook("import pandas\r\nimport net").replace("\n", "\r\n")
    workload = workload_of(folder, text.encode(encoding), "a.ipynb")
    assert user_code.imported_names([workload], folder) == {"import", "pandas", "net"}
    assert NET.encode() in user_code.of_workloads([workload], folder)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{\n\n", "a.ipynb:3: not a notebook"),
        (b"\xff\xfa\xfb", "not JSON in UTF-8"),
        ('{"worksheets": []}', "no list of cells"),
        ('{"cells": [{"cell_type": "code", "source": 1}]}', "cell 1: its source is not text"),
        (notebook(""), "no cell with code"),
        (notebook("x = 1", "x = 1\nx +"), "cell 3, line 2"),
    ],
)
def test_a_broken_notebook_is_refused_with_the_place(folder, content, message):
    with pytest.raises(BadInput, match=message):
        workload_of(folder, content, "a.ipynb")


def test_any_cell_gives_python_or_a_refusal(folder):
    pieces = ["!", "%", "%%", "time ", "env ", "cd ", "x", " = ", "\n", "  ", "\\", "'", "(", "?"]
    chooser = random.Random(0)
    accepted = 0
    for _ in range(500):
        cell = "".join(chooser.choices(pieces, k=chooser.randint(1, 8)))
        (folder / "a.ipynb").write_text(notebook(cell, "x = 1"))
        try:
            script = notebooks.as_script(folder / "a.ipynb")
        except BadInput:
            continue
        assert ast.unparse(ast.parse(script).body[-1]) == "x = 1"
        accepted += 1
    assert accepted > 100


def test_a_place_is_in_the_loop_until_the_outermost_loop_around_the_step_has_ended():
    def here():
        return places.of_frame(sys._getframe(1))

    def epoch():
        for _ in range(2):
            step = here()
        return step, here()

    for _ in range(2):
        step, after_the_steps = epoch()
        after_the_epoch = here()
    after_all = here()
    assert places.is_in_loop(after_the_steps, step)
    assert places.is_in_loop(after_the_epoch, step)
    assert not places.is_in_loop(after_all, step)


@pytest.mark.parametrize(
    ("command", "source", "is_distributed"),
    [
        ("torchrun --nproc_per_node 2 work.py", "", True),
        ("/opt/bin/torchrun work.py", "", True),
        ("python -m torch.distributed.run work.py", "", True),
        ("accelerate launch work.py", "", True),
        ("python work.py", "Trainer(devices=4)", True),
        ("python work.py", "Trainer(devices=[0, 1])", True),
        ("python work.py", "Trainer(devices=1)  # or devices=2", False),
        ("python work.py --name no-torchrun here", "'''Or use torchrun work.py'''", False),
    ],
)
def test_a_launcher_of_ranks_is_known_before_it_runs(folder, command, source, is_distributed):
    (folder / "work.py").write_text(source)
    workload = workloads.of_command(Command(tuple(command.split()), extract="steps"))
    assert scripts.read(workload, folder).is_distributed is is_distributed
