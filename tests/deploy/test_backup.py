"""The backup and restore commands of docs/operations.md, while readings keep coming."""

import re
import subprocess

import pytest

from tests.faults.audit import holds, predicted
from tests.faults.calls import get
from tests.faults.load import Load
from tests.needs import ROOT, program
from tests.servers import clean_environment


def documented(purpose, folder, **variables):
    manual = (ROOT / "docs" / "operations.md").read_text()
    (script,) = re.findall(rf"```sh\n# {purpose}\n(.*?)```", manual, re.DOTALL)
    environment = clean_environment({name: str(value) for name, value in variables.items()})
    subprocess.run(["sh", "-e", "-c", script], cwd=folder, env=environment, check=True)


@pytest.mark.parametrize("store", ["SQLite", "Redis"])
def test_a_restored_backup_holds_all_that_was_acknowledged_before_it(rig, manifest, store):
    program("sqlite3")
    url = rig.redis().url if store == "Redis" else None
    service, empty = rig.service(store=url), rig.folder / "restored" / "data"
    with Load(manifest, service) as load:
        load.flows()
        before = [(engine, engine.acknowledged) for engine in load.engines if engine.acknowledged]
        documented(f"Back up {store}", rig.folder, DATA=rig.folder / "data", URL=url)
    documented(f"Restore {store}", rig.folder, DATA=empty)

    url = rig.redis(folder=empty).url if url else None
    restored = rig.service(store=url, folder=empty.parent)
    for engine, acknowledged in before:
        count = get(restored, f"/v1/engines/{engine.id}/rul")["readings"]
        assert count >= acknowledged
        values = engine.values[:count]
        holds(restored, engine.id, values, predicted({"it": values})["it"])
    assert "Mended" not in restored.log()
