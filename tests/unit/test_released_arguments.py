"""The Python API reads its arguments as the first release did."""

import json
import logging
import shlex
import sys
from pathlib import Path

import pytest
import tomli
from support import released

import envmatrix
from envmatrix import BadInput, Unavailable

pytestmark = pytest.mark.usefixtures("here")

WORK = {"workloads": "work.py"}
VALID = {  # each of these calls would succeed
    "run": lambda **options: envmatrix.run("venv", **WORK | {"rounds": 1} | options),
    "bisect": lambda **options: envmatrix.bisect("venv", "venv,MY_STACK=slow", **WORK | options),
    "pin": lambda **options: envmatrix.pin("base.lock", **options),
    "sync": lambda **options: envmatrix.sync("base.lock", **options),
}


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    """Stacks that are already resolved, so that a call needs no index."""
    folder = tmp_path_factory.mktemp("arguments")
    released.unpack("resolved-stack-1", folder)
    return released.offline(folder)


@pytest.fixture(autouse=True)
def no_earlier_pins(cli):
    for name in ("envmatrix.lock", "now.lock"):
        (cli.folder / name).unlink(missing_ok=True)


def read_pin(path="envmatrix.lock"):
    return tomli.loads(Path(path).read_text())


def recorded_command(cli, result):
    run = json.loads((cli.home / "state" / "runs" / result["run"] / "run.json").read_text())
    return shlex.split(run["command"])


def test_numbers_may_be_strings_and_choices_in_any_case(cli):
    result = envmatrix.run(
        Path("venv"),
        rounds="1",
        workloads=Path("work.py"),
        precision="BF16",
        device="CPU",
        backend="Venv",
        executor="LOCAL",
        metric="Time",
        threads="1",
        batch_size=4,
        timeout=" 1.5 MIN",
        max_disk="100gib",
        mounts=[Path("mine"), "home:ro"],
        env="MY_NAME",
        refresh=False,
        base=None,
        command=[],
    )
    assert type(result) is dict
    assert json.loads(json.dumps(result)) == result
    assert result["rounds"] == 1
    assert result["precision"] == "bf16"
    assert result["device"] == "cpu"
    assert result["metric"] == "time"
    assert result["workloads"] == ["work.py"]
    assert recorded_command(cli, result) == [
        "run",
        "venv",
        "--rounds=1",
        "--workload=work.py",
        "--precision=BF16",
        "--device=CPU",
        "--backend=Venv",
        "--executor=LOCAL",
        "--metric=Time",
        "--threads=1",
        "--batch-size=4",
        "--timeout= 1.5 MIN",
        "--max-disk=100gib",
        "--mount=mine",
        "--mount=home:ro",
        "--env=MY_NAME",
    ]


def test_a_commands_words_may_be_paths_and_numbers(cli):
    check = "import sys; assert sys.argv[1:] == ['a b', '0', '--rounds']"
    command = (Path(sys._base_executable), "-c", check, Path("a b"), 0, None, "--rounds")
    result = envmatrix.run(["venv"], rounds=1, command=command, warmup=0)
    assert [each["failure"] for each in result["results"]] == [None]
    assert recorded_command(cli, result)[:5] == ["run", "venv", "--rounds=1", "--warmup=0", "--"]


@pytest.mark.parametrize(
    "options",
    [
        {"requirements": "requirements.txt", "editable": "mine"},
        {"requirements": Path("requirements.txt"), "editable": Path("mine")},
        {"requirements": ["requirements.txt"], "editable": (Path("mine"),)},
        {"requirements": {"requirements.txt"}, "editable": [None, ["mine"], False]},
    ],
)
def test_one_value_stands_for_a_list_of_one(options):
    envmatrix.pin("py3.10@2021-01-01,lib=2.0,MY_SWITCH=on", Path("now.lock"), **options)
    assert read_pin("now.lock") == read_pin("plain.lock")


def test_a_generator_stands_for_a_list():
    stack = "py3.10@2021-01-01,lib=2.0,MY_SWITCH=on"
    envmatrix.pin(stack, requirements=Path().glob("requirements.*"), editable=iter(["mine"]))
    assert read_pin() == read_pin("plain.lock")


@pytest.mark.parametrize("nothing", [None, False, [], ()])
def test_none_false_and_an_empty_list_leave_an_option_out(nothing):
    keys = "output last_good update packages requirements editable refresh device backend base"
    options = dict.fromkeys(f"{keys} mounts pass_env env max_disk".split(), nothing)
    envmatrix.pin("py3.10,lib=1.0", **options)
    assert read_pin() == read_pin("base.lock")


@pytest.mark.parametrize(
    ("function", "key", "value"),
    [
        ("run", "rounds", 0),
        ("run", "rounds", 1001),
        ("run", "rounds", 1.5),
        ("run", "rounds", "many"),
        ("run", "rounds", True),
        ("run", "threads", 0),
        ("run", "threads", 4097),
        ("run", "batch_size", 0),
        ("run", "batch_size", 2**24 + 1),
        ("run", "warmup", -1),
        ("run", "samples", 0),
        ("run", "max_jobs", 0),
        ("run", "precision", "fp8"),
        ("run", "precision", 16),
        ("run", "metric", "speed"),
        ("run", "executor", "pbs"),
        ("run", "timeout", 60),  # it has no unit
        ("run", "timeout", "0s"),
        ("run", "timeout", ""),
        ("run", "partition", "gpu"),  # without executor="slurm"
        ("run", "sbatch", "--qos=high"),
        ("run", "extract", "keras"),  # without a command
        ("run", "command", "python train.py"),
        ("run", "command", ["true"]),  # as well as a workload
        ("run", "workloads", "missing.py"),
        ("run", "matrix", Path("missing.yaml")),
        ("bisect", "find", "both"),
        ("bisect", "threshold", 20),
        ("bisect", "threshold", "0%"),
        ("bisect", "budget", 600),
        ("bisect", "budget", "0m"),
        ("pin", "device", "tpu"),
        ("pin", "device", ""),
        ("pin", "backend", "podman"),
        ("pin", "base", "not an image"),
        ("pin", "mounts", "missing"),
        ("pin", "pass_env", "MY_MISSING"),
        ("pin", "env", ["MY_MISSING"]),
        ("pin", "max_disk", 10**12),
        ("pin", "max_disk", "0GB"),
        ("pin", "requirements", "missing.txt"),
        ("pin", "editable", Path("missing")),
        ("pin", "packages", "a\0b"),
        ("pin", "output", "a\0b"),
        ("pin", "refresh", "yes"),
        ("pin", "update", 1),
        ("pin", "last_good", True),  # as well as a stack
        ("sync", "device", "tpu"),
        ("sync", "bundle", Path("missing.tar")),
    ],
)
def test_a_bad_value_is_bad_input(function, key, value):
    with pytest.raises(BadInput):
        VALID[function](**{key: value})


@pytest.mark.parametrize(
    "call",
    [
        lambda: envmatrix.run(**WORK),
        lambda: envmatrix.run(None, **WORK),
        lambda: envmatrix.run("venv", "--json", **WORK),
        lambda: envmatrix.run("ve\0nv", **WORK),
        lambda: envmatrix.run(2.14, **WORK),
        lambda: envmatrix.bisect(**WORK),
        lambda: envmatrix.bisect("venv", **WORK),
        lambda: envmatrix.bisect(last="venv", **WORK),
        lambda: envmatrix.pin(),
        lambda: envmatrix.pin("-h"),
        lambda: envmatrix.pin(["base.lock", "plain.lock"]),
        lambda: envmatrix.sync(Path("missing.lock")),
    ],
)
def test_a_missing_or_odd_stack_is_bad_input(call):
    with pytest.raises(BadInput):
        call()


@pytest.mark.parametrize(
    ("function", "key"),
    [
        *((function, key) for function in VALID for key in ("colour", "json", "as_json", "help")),
        ("run", "threshold"),
        ("run", "causes"),
        ("bisect", "rounds"),
        ("pin", "workloads"),
        ("pin", "command"),
        ("pin", "executor"),
        ("sync", "packages"),
        ("sync", "refresh"),
    ],
)
@pytest.mark.parametrize("value", ["x", None])
def test_an_unknown_keyword_is_a_type_error(function, key, value):
    with pytest.raises(TypeError, match=rf"{function}\(\) got an unexpected keyword .*'{key}'"):
        VALID[function](**{key: value})


@pytest.mark.parametrize("function", VALID)
@pytest.mark.parametrize("variable", ["ENVMATRIX_MAX_DISK", "ENVMATRIX_BASE"])
def test_the_variables_are_read(monkeypatch, function, variable):
    monkeypatch.setenv(variable, "not valid")
    with pytest.raises(BadInput):
        VALID[function]()
    with pytest.raises(BadInput):
        VALID[function](max_disk=None, base=None)


def test_a_keyword_wins_over_its_variable(monkeypatch):
    monkeypatch.setenv("ENVMATRIX_MAX_DISK", "not valid")
    monkeypatch.setenv("ENVMATRIX_BASE", "not valid")
    VALID["pin"](max_disk="20GB", base="debian:12")


def test_an_empty_variable_is_not_set(monkeypatch):
    monkeypatch.setenv("ENVMATRIX_MAX_DISK", "")
    monkeypatch.setenv("ENVMATRIX_BASE", "")
    VALID["pin"]()


def test_a_home_that_cannot_be_written_is_unavailable(monkeypatch):
    monkeypatch.setenv("ENVMATRIX_HOME", "work.py/home")
    with pytest.raises(Unavailable) as raised:
        VALID["run"]()
    assert raised.value.exit_code == 4
    assert raised.value.hint


def test_progress_goes_to_the_logger_and_nothing_is_printed(caplog, capfd):
    with caplog.at_level(logging.DEBUG, "envmatrix"):
        VALID["run"]()
    assert "envmatrix" in {record.name for record in caplog.records}
    assert capfd.readouterr() == ("", "")
