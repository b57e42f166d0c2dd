"""What the first release stored and offered keeps working: the cases that are slow or need a
service. Only the command and the files are looked at."""

import json
import re
import shutil
from collections import Counter

import pytest
from support import released, surface
from support.released import STACK, read_json, run_folders


@pytest.fixture
def cli(tmp_path):
    return released.offline(tmp_path)


def test_the_commands_without_a_schema_print_their_keys(cli):
    surface.check_has_all("documents", surface.documents(cli))


def test_the_server_has_its_routes(cli):
    surface.check_has_all("server", surface.server(cli))


@pytest.mark.parametrize("name", ["existing", "command", "bisect", "check", "doctor"])
def test_the_same_command_resumes_an_unfinished_run(cli, name):
    released.check_resumes(cli, released.unpack("unfinished-run-1", cli.folder)[name])


def test_an_unfinished_run_on_a_gpu_resumes(cli, standins):
    cli.environ |= {"LD_LIBRARY_PATH": str(standins["nvml"]), "CUDA_VISIBLE_DEVICES": "0"}
    released.check_resumes(cli, released.unpack("unfinished-on-gpu-1", cli.folder)["run"])


def test_a_spools_result_is_collected_and_its_task_is_done(cli, cluster):
    cli.environ |= cluster.variables
    command = released.unpack("slurm-task-1", cli.folder)["run"]
    (spool,) = (cli.home / "state" / "slurm").iterdir()
    (done,) = map(read_json, spool.glob("done/*.json"))
    (task,) = spool.glob("todo/*.json")
    task.write_text(task.read_text().replace("0-venv.log", "spooled.log"))  # unlike a new task
    released.check_resumes(cli, command)
    assert not spool.exists()
    (run,) = run_folders(cli)
    assert read_json(run / "rounds" / "0000.json")["seconds"] == done["round"]["seconds"]
    assert list(run.glob("spooled.*.log"))


def figures(text):
    return Counter(re.findall(r"\d+(?:\.\d+)+|\d+(?=%| ms)", text))


@pytest.mark.parametrize("archive", ["finished-run-1", "existing-environment-1", "foreign-image-1"])
def test_a_finished_runs_report_has_the_figures_that_it_had(cli, archive):
    released.unpack(archive, cli.folder)
    for run in run_folders(cli):
        expected = figures((cli.folder / f"{run.name}.md").read_text())
        assert expected
        assert expected <= figures(cli("report", run.name, "-o", "-").stdout)
        for name in ("report.md", "report.html"):
            assert cli.json("report", run.name, "-o", name)["run"] == run.name
            assert expected.keys() <= figures((cli.folder / name).read_text()).keys()


@pytest.mark.parametrize(
    ("archive", "name"),
    [("existing-environment-1", "bisect"), ("finished-run-1", "run"), ("finished-run-1", "doctor")],
)
def test_a_new_run_is_stored_with_the_keys_of_an_old_one(cli, archive, name):
    command = released.unpack(archive, cli.folder)[name]
    earlier = run_folders(cli)
    (old,) = (run for run in earlier if read_json(run / "run.json")["command"].startswith(name))
    cli(*command)
    (new,) = set(run_folders(cli)) - set(earlier)
    assert read_json(new / "run.json") == read_json(old / "run.json")
    assert stored_keys(old) - stored_keys(new) == set()


def stored_keys(run):
    return {
        re.sub(r"\d+", "N", str(path.relative_to(run))) + key
        for path in run.rglob("*.json")
        for key in released.key_paths(read_json(path))
    }


@pytest.mark.parametrize(
    ("archive", "stack"),
    [("finished-run-1", f"{STACK},lib=1.0"), ("foreign-image-1", "docker:base:test")],
)
def test_a_finished_bisects_last_good_stack_can_be_pinned(cli, archive, stack):
    released.unpack(archive, cli.folder)
    pinned = cli.json("pin", "--last-good")
    assert pinned["stack"]["name"] == stack
    assert pinned["evidence"]["results"][0]["speedup"] == pytest.approx(4, rel=0.05)


def test_the_pin_of_an_image_is_read(cli):
    released.unpack("foreign-image-1", cli.folder)
    cli("pin", "--last-good")
    assert cli.json("diff", "image.lock", "envmatrix.lock")["changes"] == []


def test_an_image_has_the_keys_that_it_had(cli):
    """The last layer's key is the recipe's, and is in the image's tag."""
    cli(*released.unpack("image-recipe-1", cli.folder)["export"])
    keys = r"org\.envmatrix\.(?:layer|lock)=\S+"
    expected = re.findall(keys, (cli.folder / "Dockerfile").read_text())
    assert len(expected) == 6
    assert re.findall(keys, (cli.folder / "image" / "Dockerfile").read_text()) == expected


def test_a_synced_folder_is_verified_and_updated_in_place(cli):
    released.unpack("synced-folder-1", cli.folder)
    assert cli.json("verify")["environment"] == str(cli.folder / "synced")
    repaired = cli.json("sync", "next.lock", "--into", "synced")["repaired"]
    assert {drift["name"] for drift in repaired} == {"MY_SWITCH", "old"}
    assert list(cli.folder.glob("synced/**/*.before-sync")) == []
    installed = {path.name for path in cli.folder.glob("synced/lib/*/site-packages/*.dist-info")}
    assert installed == {"lib-1.0.dist-info"}


def test_a_bundle_is_synced_with_no_index(cli):
    released.unpack("bundle-1", cli.folder)
    synced = cli.json("sync", "--bundle", "bundle.tar", "--into", "new")
    assert synced["stack"]["packages"] == {"lib": "1.0", "old": "1.0"}
    installed = {path.name for path in cli.folder.glob("new/lib/*/site-packages/*.dist-info")}
    assert installed == {"lib-1.0.dist-info", "old-1.0.dist-info"}


def test_a_login_to_a_folder_is_remembered_and_so_is_what_was_pulled(cli):
    released.unpack("login-1", cli.folder)
    listed = json.loads(cli("registry", "list", "--json").stdout)
    assert [version["name"] for version in listed["versions"]] == ["vision/baseline"]
    shutil.rmtree(cli.folder / "shared")
    assert cli.json("diff", "registry:vision/baseline@1", "py3.10")["changes"] == []


def test_a_login_to_a_server_is_remembered_with_its_token(cli):
    released.unpack("server-login-1", cli.folder)
    cli("registry", "restore", "served.tar", "--data", "served")
    login = cli.home / "state" / "login.json"
    with released.serving(cli) as address:
        login.write_text(login.read_text().replace("{{server}}", address))
        cli("registry", "list")
        cli("registry", "list", code=4, ENVMATRIX_TOKEN="wrong")
