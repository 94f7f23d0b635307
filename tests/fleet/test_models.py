"""A new model on an old store, two side by side, and bundles that must be refused."""

import json
import shutil

import numpy as np
import pytest

from rulstream.errors import CannotStart
from rulstream.fleet.rescoring import rescored
from rulstream.model.bundle import shipped_folder
from rulstream.model.learned import fingerprints
from rulstream.model.runtime import Model
from tests.faults.audit import audit, fleet_list, gap
from tests.faults.calls import get, metric, post
from tests.faults.load import Load
from tests.fleet.fleets import bundle_with, counted
from tests.lives import estimate, expected, life, rows
from tests.servers import wait_until


def edited(folder, **changes):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))
    return manifest


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(shipped_folder(), tmp_path / "bundle")


def test_a_new_model_rescores_the_fleet_with_no_reading(rig, manifest, gloomy):
    url = rig.redis().url
    lives = {f"E{n}": life(manifest, n, 200)[: 100 + 2 * n] for n in range(40)}
    old = rig.service(store=url)
    sent = [row for name, values in lives.items() for row in rows(manifest, name, values)]
    post(old, "/v1/readings", {"readings": sent})
    counts = get(old, "/v1/fleet")["counts"]
    old.kill()

    new, model = rig.service("--model", gloomy, store=url), Model.load(gloomy)
    wait_until(lambda: metric(new, "rulstream_engines_stale") == 0)
    listed = fleet_list(new)
    assert len(listed) == 40
    for one in listed:
        gap(estimate(one), expected(model, lives[one["engine_id"]]))
    statuses = [one["status"] for one in listed]
    assert get(new, "/v1/fleet")["counts"] == {one: statuses.count(one) for one in counts} != counts


@pytest.mark.anyio
async def test_what_was_issued_and_its_scores_outlast_a_new_model(replicas_of, model, gloomy):
    (old, _), (new, _) = await replicas_of(model), await replicas_of(Model.load(gloomy))
    values, answers = life(model.manifest, 1, 150), []
    await old.ingest(counted("a", range(1, 140), values[:139]))
    for cycle in range(140, 151):
        fleet, sent = old if cycle < 147 else new, counted("a", [cycle], values[[cycle - 1]])
        answers.append((await fleet.ingest(sent)).predictions["a"])
    await new.overhaul("a", True)

    for fleet, cycles in [(new, range(147, 151)), (old, range(139, 147)), (new, range(147, 151))]:
        heads = await rescored(fleet.engines, ["a"], save=True)
        issued = (await fleet.life("a", 1)).issued
        assert issued[:138] == [None] * 138
        assert issued[139:] == [{name: one[name] for name in issued[-1]} for one in answers]
        error = sum((issued[cycle - 1]["rul"] - (150 - cycle)) ** 2 for cycle in cycles)
        assert heads.live_scores()[:3] == pytest.approx((1, len(cycles), error), rel=0.02, abs=0.1)


@pytest.mark.anyio
async def test_a_life_that_the_model_learned_is_not_scored(replicas_of, tmp_path, manifest):
    lives = {"learned": life(manifest, 1, 30), "unseen": life(manifest, 2, 30)}
    (prints,) = fingerprints(lives["learned"][:, len(manifest.settings) :], np.array([30]))
    training = {"learned": [{"fingerprints": prints, "failed": True, "readings": 30}]}
    fleet, _ = await replicas_of(Model.load(bundle_with(tmp_path / "b", training=training)))
    for name, values in lives.items():
        await fleet.ingest(counted(name, range(1, 31), values))
        await fleet.overhaul(name, True)
    heads = await fleet.engines.load(list(lives))
    assert [heads.take([n]).live_scores().scored_lives for n in (0, 1)] == [0, 1]


def test_two_versions_side_by_side_each_give_their_own_answers(rig, manifest, gloomy):
    url = rig.redis().url
    old, new = rig.service(store=url), rig.service("--model", gloomy, store=url)
    with Load(manifest, old, new) as load:
        load.flows(50)
    assert not load.failures
    audit(load, new, gloomy, [None])
    audit(load, old, None, [gloomy])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "model.onnx").write_bytes(b"x"), "model.onnx is damaged"),
        (lambda folder: (folder / "model.onnx").unlink(), "model.onnx"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "manifest.json is damaged"),
        (lambda folder: edited(folder, cap=-1), "cap"),
        (lambda folder: edited(folder, format=99), "format 99, newer than"),
    ],
)
def test_a_bundle_that_cannot_be_trusted_is_refused_by_name(bundle, spoil, cause):
    spoil(bundle)
    with pytest.raises(CannotStart, match=cause) as refusal:
        Model.load(bundle)
    assert str(bundle) in str(refusal.value)
