"""A service of named fleets of every kind: the plan, and all fleets together."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from rulstream.model.bundle import STATUSES
from tests.lives import life, rows
from tests.pumps import sound_rows, trained
from tests.servers import running_service
from tests.web.fleets import downloaded, ids, post, shipped_but

HAS_FAN_AND_LIMIT = """canvas => {
  const { width, height } = canvas;
  const strip = canvas.getContext("2d").getImageData(0.85 * width, 0, 9, 0.8 * height).data;
  const pixels = Array.from({ length: strip.length / 4 }, (_, n) => strip.slice(4 * n, 4 * n + 4));
  const fan = pixels.some(([r, , b, a]) => b - r > 100 && a < 80);
  return [fan, pixels.some(([r, , b]) => r - b > 100)];
}"""
TIMED = {"engine": {"name": "PumpID"}, "timing": {"step_seconds": 86400}}


@pytest.fixture(scope="module")
def url(tmp_path_factory, http, manifest):
    folder = tmp_path_factory.mktemp("site")
    pumps = shipped_but(folder / "pumps", lambda _: TIMED)
    fans = shipped_but(folder / "fans", lambda _: {"timing": {"step_seconds": 3600}})
    bundles = {"jets": "", "pumps": pumps, "fans": fans}
    bundles |= {kind: trained(tmp_path_factory, kind) for kind in ("limits", "watch")}
    options = [word for name, path in bundles.items() for word in ("--model", f"{name}={path}")]
    with running_service(folder, *options) as server:
        for n in range(8):
            values = life(manifest, n, 180)[: 175 - 8 * n]
            post(http, f"{server.url}/fleets/jets", rows(manifest, f"J-{n}", values))
        for n in range(3):
            values = life(manifest, n, 180)[: 171 - 25 * n].copy()
            if n == 1:
                values[130:, 13] = values[129, 13]
            send_timed(http, f"{server.url}/fleets/pumps", rows(manifest, f"P-{n}", values), 24)
        hourly = rows(manifest, "F-0", life(manifest, 0, 180)[:168])
        send_timed(http, f"{server.url}/fleets/fans", hourly, 1)
        yield server.url


def send_timed(http, url, readings, hours):
    for row in readings:
        ago = timedelta(hours=hours * (len(readings) - row.pop("cycle")))
        row["time"] = (datetime.now(UTC) - ago).isoformat()
    post(http, url, readings)


def test_all_fleets_are_ranked_by_status_and_then_by_time_left(page, url):
    page.goto(url)
    expect(page.locator("#site-fleets a")).to_have_text(
        ["fans", "jets", "limits", "pumps", "watch"]
    )
    states = page.locator("#site-rows .state .status").all_inner_texts()
    assert states == sorted(states, key=[status.title() for status in STATUSES[::-1]].index)
    names = page.locator("#site-rows a").all_inner_texts()
    assert states[names.index("P-0")] == "Critical" and names.index("F-0") < names.index("P-0")
    page.get_by_role("link", name="P-0").click()
    expect(page).to_have_url(f"{url}/fleets/pumps/#/?engine=P-0")


def test_the_fleet_menu_is_passed_with_arrows_and_a_mistyped_fleet_gets_a_page(page, url):
    page.goto(f"{url}/fleets/pumsp")
    page.get_by_role("link", name="choose from all fleets").click()
    menu = page.get_by_label("Fleet", exact=True)
    expect(menu).to_be_visible()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        menu.press(key)
    expect(page.locator("#fleet-size")).to_have_text("8 engines")


def test_a_timed_fleet_has_its_own_words_and_dates(page, url):
    page.goto(f"{url}/fleets/pumps")
    expect(page.locator("#fleet-size")).to_have_text("3 pumps")
    for address, view in [("", "#fleet"), ("view=plan", "#plan"), ("engine=P-1", "#engine")]:
        page.goto(f"{url}/fleets/pumps/#/?{address}")
        expect(page.locator(view)).to_contain_text("days")
        expect(page.locator(view)).to_be_visible()
        said = page.locator("h2, thead, label, dt, .headline, .quiet, .notice, .warnings")
        texts = said.filter(visible=True).all_inner_texts()
        assert not re.search(r"(?i)engine|cycle|\dT\d", " ".join(texts))
    page.locator("#rul-chart .u-over").hover()
    expect(page.locator("#rul-chart .tip")).to_contain_text(re.compile(r"At \d+ \w+ 20\d\d"))
    page.goto(f"{url}/fleets/pumps/#/?engine=nobody's engine")
    expect(page.locator("#failure-detail")).to_contain_text('pump "nobody\'s engine" is unknown')


def test_the_plan_is_the_service_s_for_the_inputs_given(page, url, http):
    fleet = f"{url}/fleets/jets"
    page.goto(fleet)
    page.get_by_role("link", name="Plan").click()
    expect(page.locator("#plan-rows a")).to_have_text(
        ids(http.get(f"{fleet}/v1/plan").json()["engines"])
    )
    expect(page.get_by_label("Review every")).to_have_value("10")

    inputs = {"failure_cost": 25, "review_every": 15, "lead": 5, "slots": 1}
    for name, value in inputs.items():
        page.locator(f"[name={name}]").fill(str(value))
    expect(page.locator("#plan-unapplied")).to_be_visible()
    expect(page.locator("#plan-download")).to_be_disabled()
    page.get_by_role("button", name="Update the plan").click()
    plan = http.get(f"{fleet}/v1/plan", params=inputs).json()
    assert plan["too_few_slots"]
    for _ in range(2):
        expect(page.locator("#plan-notices p")).to_have_text(plan["notices"])
        expect(page.locator("#plan-rows a")).to_have_text(ids(plan["engines"]))
        expect(page.locator("#plan-rows .group").first).to_contain_text("Stop or expedite")
        expect(page.locator("#plan-late")).to_have_text(str(plan["late"]))
        page.reload()
    assert ids(downloaded(page))[: plan["visits"]] == ids(plan["engines"])

    menu = page.get_by_label("Fleet", exact=True)
    menu.select_option("pumps")
    expect(page.locator("#plan-terms")).to_contain_text(
        re.compile("7 days.* 1 slot .* 25 overhauls")
    )
    menu.select_option("All fleets")
    page.get_by_role("link", name="jets").click()
    page.get_by_role("link", name="Plan").click()
    expect(page.locator("#plan-terms")).to_contain_text(re.compile("15 cycles.* 1 slot .* 25 over"))

    page.get_by_label("Lead time").fill("500")
    page.keyboard.press("Enter")
    expect(page.locator("#plan-refused")).to_contain_text('"Lead time" and "Review every" must')
    expect(page.locator("#plan-result")).to_be_hidden()


def test_a_plan_by_the_calendar_has_one_date_for_each_review_and_keeps_the_focus(page, url, http):
    fleet, first = f"{url}/fleets/pumps", datetime.now(UTC) + timedelta(2)
    page.goto(f"{fleet}/#/?view=plan")
    expect(page.get_by_label("Both in")).to_have_value("d")
    page.get_by_label("Lead time").fill("14")
    page.get_by_label("First review").fill(f"{first:%Y-%m-%d}")
    page.get_by_role("button", name="Update the plan").click()
    expect(page.locator("#plan-terms")).to_contain_text("every 7 days, a lead time of 14 days")
    hurried, *visits = downloaded(page)
    assert (hurried["engine_id"], hurried["action"]) == ("P-0", "stop_or_expedite")
    dates = sorted({datetime.fromisoformat(one["due_at"]) for one in visits if one["visit_at"]})
    assert {date.weekday() for date in dates} == {first.weekday()}
    expect(page.locator("#plan-rows .group")).to_contain_text(
        ["Stop or expedite", *(re.compile(f"Order on {one:%a},? {one.day} ") for one in dates)]
    )

    page.get_by_role("link", name="P-2").focus()
    http.post(f"{fleet}/v1/engines/P-1/overhaul", json={"failed": False, "id": "a"})
    page.evaluate("dispatchEvent(new Event('ask-again'))")
    expect(page.locator("#plan-rows a")).to_have_text(["P-0", "P-2"])
    http.delete(f"{fleet}/v1/engines/P-1/events/a").raise_for_status()
    expect(page.get_by_role("link", name="P-2")).to_be_focused()


def send_pump(http, url, name, change):
    readings = [
        {"engine_id": name, "cycle": row["day"], "sensors": change(row["day"], row)}
        for row in sound_rows(1, seed=5, length=160)[:80]
    ]
    for reading in readings:
        del reading["sensors"]["pump"], reading["sensors"]["day"]
    post(http, url, readings)


def test_with_the_watch_alone_nothing_pretends_to_an_rul(page, url, http):
    fleet = f"{url}/fleets/watch"
    send_pump(http, fleet, "sound", lambda _, row: row)
    send_pump(http, fleet, "hot", lambda day, row: row | {"bearing temp": 90} if day > 74 else row)
    views = {"": "#rows", "view=plan": "#plan-rows", "engine=hot": "#engine-warnings"}
    for address, part in (views | {"engine=sound": "#score"}).items():
        page.goto(f"{fleet}/#/?{address}")
        expect(page.locator(part)).to_contain_text("1 is" if part == "#score" else "bearing temp")
        expect(page.locator(part)).to_be_visible()
        text = page.locator("body").inner_text().replace("gives no RUL", "")
        assert not re.search("RUL|useful life|(?i:fail)|interval|or more|NaN|null", text)


def test_a_departure_of_much_of_the_fleet_is_told_once(page, url, http):
    fleet = f"{url}/fleets/watch"
    for n in range(6):
        send_pump(
            http, fleet, f"dry {n}", lambda day, row: row | {"flow": 200} if day > 74 else row
        )
    page.goto(fleet)
    expect(page.locator("#departures p")).to_have_text(
        [re.compile(r"flow reads low on 6 of \d pumps")]
    )
    expect(page.locator("#rows tr", has_text="dry 0")).to_contain_text("flow departs, as on others")


def test_a_chart_shows_its_limit_and_the_forecast_s_fan(page, url, http):
    fleet = f"{url}/fleets/limits"
    send_pump(
        http, fleet, "rising", lambda day, row: row | {"vibration": row["vibration"] + day / 40}
    )
    page.goto(f"{fleet}/#/?engine=rising")
    figure = page.locator("#trends figure", has_text="vibration")
    expect(figure).to_contain_text(re.compile(r"limit in \d+ days"))
    # The readings end well before the right edge, and only the fan reaches into that room.
    assert figure.locator("canvas").evaluate(HAS_FAN_AND_LIMIT) == [True, True]
