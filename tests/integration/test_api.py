"""The Python API, on real stacks."""

import logging
from pathlib import Path

import jsonschema
from support.schemas import schema

import envmatrix


def test_a_script_bisects_pins_and_syncs(cli, index, here, workload, caplog, capfd):
    index.add("lib", "1.0", code="COST = 0")
    index.add("lib", "2.0", code="COST = 0.02")
    _, file = workload("import lib; spend(lib.COST * (precision == 'fp16'))")
    with caplog.at_level(logging.INFO, "envmatrix"):
        found = envmatrix.bisect("py3.10,lib=1.0", "py3.10,lib=2.0", workloads=[Path(file)])
    assert [cause["component"] for cause in found["findings"][0]["causes"]] == ["lib"]
    pinned = envmatrix.pin(last_good=True)
    synced = envmatrix.sync(pinned["file"], into=Path("my venv"))
    assert synced["stack"]["packages"] == {"lib": "1.0"}
    timed = envmatrix.run(synced["folder"], rounds=1, command=["python", "-c", "import lib"])
    assert timed["results"][0]["seconds"] > 0
    for document in (found, pinned, synced, timed):
        jsonschema.validate(document, schema("result"))
    assert ("Round 1" in caplog.text, capfd.readouterr()) == (True, ("", ""))
    assert cli.json("list")["runs"][0]["command"] == (
        "bisect --from=py3.10,lib=1.0 --to=py3.10,lib=2.0 --workload=work.py"
    )
