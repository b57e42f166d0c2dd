"""Which image a name stands for, going by Apptainer's cache."""

from envmatrix.backends.containers import apptainer_cache
from envmatrix.store import records


def test_a_manifest_that_an_old_apptainer_converted_is_not_taken_for_the_registrys(tmp_path):
    def pinned(content):
        named = {"org.opencontainers.image.ref.name": "0" * 64}
        entry = {"digest": f"sha256:{content * 64}", "annotations": named}
        records.write(tmp_path / "cache/blob/index.json", {"manifests": [entry]})
        return apptainer_cache.pinned("docker://example.org/app:1", tmp_path)

    assert "sha256" not in pinned("a")
    assert pinned("a") == pinned("a")
    assert pinned("a") != pinned("b")
