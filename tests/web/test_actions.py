"""What a visitor can do to an engine, on each store. The browser is far from the plant's zone."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.fleet.fleets import TIMING, ZONE
from tests.lives import life, reading, rows
from tests.servers import running_service
from tests.web.fleets import MARKUP, post, shipped_but, with_departure

NOW = datetime.now(UTC).replace(microsecond=250_000)


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def url(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("actions")
    pumps = shipped_but(folder / "pumps", lambda _: {"engine": {"name": "pump"}, "timing": TIMING})
    options = ["--model", "", "--model", f"pumps={pumps}"]
    if request.param == "redis":
        options += ["--redis", f"{request.getfixturevalue('redis_url')}/11"]
    with running_service(folder, *options) as server:
        yield server.url


def press(page, name, within=None):
    (within or page).get_by_role("button", name=name, exact=True).click()


def confirm(page, promised, done):
    expect(page.locator("#action-consequence")).to_contain_text(promised)
    press(page, "Confirm")
    expect(page.locator("#done")).to_contain_text(done)
    expect(page.get_by_role("dialog")).to_be_hidden()


def entry(page, text):
    return page.locator("#events li", has_text=text)


def events(http, url, engine_id):
    return http.get(f"{url}/v1/engines/{engine_id}/events").json()["events"]


def test_an_engine_is_taken_up_and_the_list_tells_it_from_the_rest(page, url, http, manifest):
    worn = life(manifest, 2, 180)[:175]
    post(http, url, rows(manifest, "worn 1", worn) + rows(manifest, "worn 2", worn))
    page.goto(f"{url}/#/?engine=worn 1")
    press(page, "Acknowledge")
    page.get_by_label("Your name").fill("night shift")
    page.get_by_label("Until").fill(f"{NOW + timedelta(3):%Y-%m-%d}")
    confirm(page, "no notice is sent about it, until the end of", "You have acknowledged worn 1")
    expect(page.locator("#engine-status")).to_contain_text("In hand: Acknowledged by night shift")
    for action, done in [
        ("Note a work order", "work order is noted"),
        ("Write a note", "timeline"),
    ]:
        press(page, action)
        page.get_by_label("Note, such").fill(MARKUP)
        confirm(page, "", done)
    expect(page.locator("#events b")).to_have_text(["Note", "Work order", "Acknowledged"])
    expect(page.locator("#events .remark")).to_have_text([MARKUP] * 2)
    assert {one["by"] for one in events(http, url, "worn 1")} == {"night shift"}

    page.goto(f"{url}/#/?search=worn")
    for name, listed in {"Not taken up": "worn 2", "In hand": "worn 1"}.items():
        page.get_by_role("radio", name=name).check()
        expect(page.locator("#rows a")).to_have_text([listed])
    expect(page.locator("#rows .state")).to_contain_text("Work order by night shift")


@pytest.mark.parametrize("answer", ["The sensor is broken", "This is the new normal"])
def test_an_abnormal_sensor_is_answered_and_the_answer_withdrawn(page, url, http, manifest, answer):
    values, sensor = with_departure(manifest, life(manifest, 1, 300)[:60])
    post(http, url, rows(manifest, answer, values))
    page.goto(f"{url}/#/?engine={answer}")
    press(page, answer)
    confirm(page, sensor, f"{sensor} of {answer}")
    expect(page.locator("#engine-status")).not_to_contain_text("Abnormal")
    press(page, "Withdraw", entry(page, sensor))
    confirm(page, "as if that had never been said", "was withdrawn")
    expect(page.locator("#engine-status")).to_have_text("Abnormal")


def test_an_overhaul_is_back_dated_corrected_and_withdrawn(page, url, http, manifest):
    post(http, url, rows(manifest, "A 1", life(manifest, 2, 180)[:150]))
    page.goto(f"{url}/#/?engine=A 1")
    press(page, "Record an overhaul")
    press(page, "Confirm")  # it must first be told how the life ended
    page.get_by_label("It had failed").check()
    page.get_by_label("The life ended at").fill("140")
    assert not events(http, url, "A 1")
    confirm(page, "The readings after that move to life 2", "ended in a failure at cycle 140")
    expect(page.locator("#readings")).to_have_text("10")
    press(page, "It had not failed")
    confirm(page, "Its end and its readings stay", "ended by a planned overhaul")
    page.get_by_label("Life", exact=True).select_option("Life 1")
    expect(page.locator("#engine-warnings")).to_contain_text("planned overhaul. Its last reading")
    expect(page.locator("#estimate")).to_be_hidden()
    press(page, "Withdraw")
    confirm(page, "Lives 1 and 2 become one", "was withdrawn")
    expect(page.locator("#readings")).to_have_text("150")


def test_an_overhaul_that_only_the_readings_show_is_settled_by_a_person(page, url, http, manifest):
    for seed, first_day in [(5, 90), (6, 40)]:
        sent = rows(manifest, "restarted", life(manifest, seed, 180)[:30])
        post(http, url, [row | {"time": days_ago(first_day - row["cycle"])} for row in sent])
    page.goto(f"{url}/#/?engine=restarted")
    expect(page.locator("#engine-warnings")).to_contain_text('press "It had failed" or')
    press(page, "It had failed", entry(page, "only the readings show"))
    confirm(page, "Life 1 counts as ended by a failure", "now counts")
    expect(page.locator("#engine-warnings")).not_to_contain_text("no overhaul was reported")


def test_what_someone_else_has_changed_is_shown_before_anything_is_done(page, url, http, manifest):
    values, engine = life(manifest, 2, 180), f"{url}/v1/engines/shared"
    post(http, url, rows(manifest, "shared", values[:90]))
    for cycle in (30, 60):
        http.post(f"{engine}/overhaul", json={"failed": False, "cycle": cycle})
    first, second = events(http, url, "shared")
    page.goto(f"{url}/#/?engine=shared")
    press(page, "Withdraw", entry(page, "ended life 1"))
    expect(page.get_by_role("dialog")).to_be_visible()
    http.delete(f"{engine}/events/{first['id']}").raise_for_status()
    press(page, "Confirm")
    expect(page.get_by_role("dialog")).to_contain_text("already been withdrawn")
    press(page, "Cancel")

    press(page, "Record an overhaul")
    page.get_by_label("It was planned").check()
    http.post(f"{engine}/readings", json=reading(manifest, values, 91))
    press(page, "Confirm")
    expect(page.locator("#action-failed")).to_contain_text("has changed since you looked")
    expect(page.locator("#action-consequence")).to_contain_text("move to life 3")
    assert [one["id"] for one in events(http, url, "shared")] == [second["id"]]


def test_an_event_whose_reply_is_lost_is_recorded_once(page, url, http, manifest):
    def lose_the_reply(route):
        if route.request.method == "GET":
            return route.continue_()
        route.fetch()
        return route.abort()

    post(http, url, rows(manifest, "lost", life(manifest, 2, 180)[:20]))
    page.route("**/events", lose_the_reply)
    page.goto(f"{url}/#/?engine=lost")
    press(page, "Record an overhaul")
    page.get_by_label("It was planned").check()
    press(page, "Confirm")
    expect(page.locator("#action-failed")).to_contain_text("may have been done")
    confirm(page, "", "It is in the shop")
    assert len(events(http, url, "lost")) == 1


def test_a_reading_is_removed_and_the_last_takes_its_engine_along(page, url, http, manifest):
    values = life(manifest, 3, 180)[:2]
    values[1, -1] = 123456
    post(http, url, rows(manifest, "B", values))
    page.goto(f"{url}/#/?engine=B")
    press(page, "Remove a reading")
    page.get_by_label("The reading").select_option("2")
    confirm(page, f"{manifest.sensors[-1].name} 123456", "cycle 2 was removed")
    press(page, "Remove a reading")
    page.get_by_label("The reading").select_option("1")
    confirm(page, "the engine itself will go", "cycle 1 was removed")
    expect(page.locator("#engine")).to_be_hidden()
    assert http.get(f"{url}/v1/engines/B/history").status_code == 404


def send_days(http, url, manifest, pump, days, speed=50, last=NOW):
    """A sample a day, of which the last is at `last`."""
    for row in (sent := rows(manifest, pump, life(manifest, 4, 200)[:days])):
        row["time"] = (last - timedelta(days - row.pop("cycle"))).isoformat()
        names = (sensor.name for sensor in manifest.sensors)
        row["sensors"] = dict(zip(names, row["sensors"], strict=True)) | {"speed": speed}
        if not speed:
            row["sensors"] = {"speed": 0}
    post(http, f"{url}/fleets/pumps", sent)


def test_a_timed_overhaul_takes_the_last_sample_and_an_early_one_asks(page, url, http, manifest):
    fleet = f"{url}/fleets/pumps"
    send_days(http, url, manifest, "P-1", 40)
    http.post(f"{fleet}/v1/engines/P-1/overhaul", json={"failed": True, "time": days_ago(10)})
    page.goto(f"{fleet}/#/?engine=P-1")
    press(page, "Record an overhaul")
    page.get_by_label("It was planned").check()
    early = (
        (NOW - timedelta(25)).astimezone(ZoneInfo(ZONE)).replace(hour=12, second=0, microsecond=0)
    )
    page.get_by_label(f"The life ended at ({ZONE} time)").fill(f"{early:%Y-%m-%dT%H:%M}")
    press(page, "Confirm")
    assert len(events(http, fleet, "P-1")) == 1
    page.get_by_label("Yes, cut that earlier life").check()
    confirm(page, "Life 1, which has already ended, is cut in two", "was cut in two")

    press(page, "Record an overhaul")
    page.get_by_label("It was planned").check()
    confirm(page, "No reading is later", "It is in the shop")
    expect(page.locator("#engine-status")).to_have_text("In the shop")
    times = [datetime.fromisoformat(one["time"]) for one in events(http, fleet, "P-1")]
    assert times == [early, NOW - timedelta(10), NOW]


def days_ago(days):
    return (NOW - timedelta(days)).isoformat()


def test_one_sample_of_the_step_that_is_filling_is_removed_by_its_value(page, url, http, manifest):
    fleet, sensor = f"{url}/fleets/pumps", manifest.sensors[1].name
    noon = (NOW - timedelta(1)).replace(hour=10)
    send_days(http, url, manifest, "P-2", 9, last=noon)
    typo = {"time": (noon + timedelta(seconds=5)).isoformat(), "sensors": {sensor: 64200}}
    http.post(f"{fleet}/v1/engines/P-2/readings", json=typo).raise_for_status()
    page.goto(f"{fleet}/#/?engine=P-2")
    press(page, "Remove a reading")
    mistyped = page.locator("[name=reading] option", has_text=f"{sensor} 64200")
    page.get_by_label("The reading").select_option(mistyped.get_attribute("value"))
    confirm(page, "The step's other samples stay", "was removed from P-2")
    (kept,) = http.get(f"{fleet}/v1/engines/P-2/samples").json()["samples"]
    assert datetime.fromisoformat(kept["time"]) == noon


def test_a_pump_that_has_only_stood_offers_no_overhaul_to_withdraw(page, url, http, manifest):
    send_days(http, url, manifest, "P-3", 3, speed=0)
    page.goto(f"{url}/fleets/pumps/#/?engine=P-3")
    expect(page.locator("#engine-status")).to_have_text("Not yet running")
    buttons = page.locator("#engine button").filter(visible=True)
    expect(buttons).to_have_text(["Write a note", "Remove a reading"])

    send_days(http, url, manifest, "P-3", 20, last=NOW - timedelta(3))
    since = (NOW - timedelta(2)).astimezone(ZoneInfo(ZONE))
    expect(page.locator("#engine-warnings")).to_contain_text(f"has stood since {since.day} ")
