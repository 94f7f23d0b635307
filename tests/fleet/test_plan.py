import pytest

from rulstream.fleet import plan
from rulstream.model.runtime import Model
from rulstream.planning.reviews import PlanRequest
from tests.fleet.fleets import bundle_with, counted
from tests.lives import life


@pytest.mark.anyio
async def test_engines_that_a_new_model_has_not_reached_are_named(
    fleet, replicas_of, manifest, tmp_path, monkeypatch
):
    await fleet.ingest(counted("a", range(1, 196), life(manifest, 1, 200)[:195]))
    new, _ = await replicas_of(Model.load(bundle_with(tmp_path / "new", id="new")))
    (visit,) = (await plan.plan_fleet(new.engines, PlanRequest(), 60)).visits(0, 9)
    assert visit["due_in"] == 0

    monkeypatch.setattr(plan, "MOST_RESCORED", 0)
    found = await plan.plan_fleet(new.engines, PlanRequest(), 60)
    (unplanned,) = found.unplanned(0, 9)
    assert (unplanned["reason"], unplanned["status"]) == ("rescoring", None)
    assert (found.summary["visits"], found.summary["not_due"]) == (0, 0)
    assert "rescored them: 1" in found.summary["notices"][0]


@pytest.mark.anyio
async def test_a_mistyped_cycle_does_not_put_a_visit_off(fleet, manifest):
    values = life(manifest, 3, 320)
    await fleet.ingest(counted("a", [*range(1, 316), 600], values[[*range(315), 29]]))
    (visit,) = (await plan.plan_fleet(fleet.engines, PlanRequest(), 60)).visits(0, 9)
    assert visit["due_in"] == 0
