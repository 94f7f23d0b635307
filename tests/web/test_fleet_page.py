"""The list of one fleet."""

import pytest
from playwright.sync_api import expect

from rulstream.model.bundle import STATUSES
from tests.lives import life, reading, rows
from tests.monitoring.scrapes import frozen
from tests.servers import running_service
from tests.web.fleets import MARKUP, downloaded, ids, post, shown, with_departure

LONG = "W" * 128
LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def url(tmp_path_factory, http, manifest):
    lives = {f"E-{n:02}": life(manifest, n, 180)[: 6 * n + 4] for n in range(30)}
    lives |= {LONG: life(manifest, 30, 180)[:170], MARKUP: life(manifest, 31, 180)[:160]}
    lives |= {"frozen": frozen(life(manifest, 32, 300)[:30]), "Öl": life(manifest, 33, 300)[:30]}
    lives |= {"Öl 2": life(manifest, 34, 130), "pulled": life(manifest, 35, 130)}
    lives["odd"], _ = with_departure(manifest, life(manifest, 1, 300)[:60])
    readings = [row for name, values in lives.items() for row in rows(manifest, name, values)]
    readings.append(rows(manifest, "quiet", life(manifest, 36))[0] | {"time": LONG_AGO})
    with running_service(tmp_path_factory.mktemp("page")) as server:
        post(http, server.url, readings)
        http.post(f"{server.url}/v1/engines/pulled/overhaul", json={"failed": False})
        yield server.url


def by_urgency(http, url):
    engines = [one for one in http.get(f"{url}/v1/engines").json()["engines"] if one["readings"]]
    return sorted(engines, key=lambda one: -STATUSES.index(one["status"]))


def test_counts_forecast_and_ranking_are_the_service_s(page, url, http, manifest):
    page.goto(url)
    summary, engines = http.get(f"{url}/v1/fleet").json(), by_urgency(http, url)
    for status, count in summary["counts"].items():
        expect(page.locator(f"#count-{status}")).to_have_text(str(count))
        assert count
    expect(page.locator("#forecast dt")).to_have_text([f"Within {n} cycles" for n in (10, 30, 60)])
    failures = [shown(one["expected_failures"], "0.1") for one in summary["forecast"]]
    expect(page.locator("#forecast dd")).to_have_text(failures)
    for absent in (page.locator("#simulated"), page.locator("#fleets"), page.get_by_role("note")):
        expect(absent).to_be_hidden()

    first = engines[:25]
    assert [one["rul"] for one in first] != sorted(one["rul"] for one in first)
    expect(page.locator("#rows a")).to_have_text(ids(first))
    expect(page.locator("#rows .state .status")).to_have_text(
        [one["status"].title() for one in first]
    )
    first = [one for one in first if one["status"] != "abnormal"]
    expect(page.locator("#rows .rul b")).to_have_text([shown(one["rul"]) for one in first])
    intervals = [f"{shown(one['lower'])} to {shown(one['upper'])}" for one in first]
    expect(page.locator("#rows .interval")).to_contain_text(intervals)
    assert page.locator("main img").count() == 0

    estimates = page.locator("#rows .rul").all_inner_texts()
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#shown")).to_have_text("26 to 38 of 38")
    expect(page.locator("#rows a").last).to_have_text("pulled")
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    estimates += page.locator("#rows .rul").all_inner_texts()
    assert {text for text in estimates if "or more" in text} == {f"{manifest.cap} or more"}
    assert any(one["capped"] and one["rul"] < manifest.cap - 1 for one in engines)


def test_back_and_reload_keep_the_place_in_the_list(page, url):
    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto(url)
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#shown")).to_have_text("26 to 38 of 38")
    link = page.locator("#rows a").nth(9)
    link.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    link.click()
    expect(page.locator("#engine")).to_be_visible()
    for way_back in (page.go_back, page.reload):
        way_back()
        expect(link).to_be_in_viewport()
        expect(page.locator("#shown")).to_have_text("26 to 38 of 38")
        assert page.evaluate("scrollY") == scrolled > 0
    page.goto(f"{url}/#/?page=9")  # as when the fleet has shrunk
    page.get_by_role("button", name="Previous").click()
    expect(page.locator("#shown")).to_have_text("1 to 25 of 38")


def test_search_and_filter_narrow_the_list_and_its_download(page, url, http):
    page.goto(url)
    page.get_by_label("Search engines").fill("öl")
    expect(page.locator("#rows a")).to_have_text(["Öl", "Öl 2"])
    page.get_by_label("Search engines").fill("e-2")
    expect(page.locator("#shown")).to_have_text("1 to 10 of 10")
    page.get_by_role("radio", name="Critical").check()
    wanted = ids(http.get(f"{url}/v1/engines?search=e-2&status=critical").json()["engines"])
    assert 0 < len(wanted) < 10
    expect(page.locator("#rows a")).to_have_text(wanted)
    page.reload()
    expect(page.locator("#rows a")).to_have_text(wanted)
    assert ids(downloaded(page)) == wanted

    page.get_by_label("Search engines").fill("no such engine")
    page.get_by_role("link", name="Show all engines").click()
    expect(page.locator("#rows a")).to_have_count(25)
    expect(page.get_by_label("Search engines")).to_have_value("")
    expect(page.get_by_role("radio", name="All")).to_be_checked()


def test_silent_unknown_and_pulled_engines_each_have_a_filter(page, url, http):
    page.goto(url)
    unknown = ids(http.get(f"{url}/v1/engines?status=unknown").json()["engines"])
    for name, wanted in {
        "Silent": ["quiet"],
        "In the shop": ["pulled"],
        "Unknown": unknown,
    }.items():
        page.get_by_role("radio", name=name).check()
        expect(page.locator("#rows a")).to_have_text(wanted)
        expect(page.locator("#rows tr").first).to_contain_text(name)
        assert ids(downloaded(page)) == wanted
    expect(page.locator("#rows tr", has_text="frozen")).to_contain_text("repeats earlier values")
    page.get_by_role("link", name="frozen").click()
    expect(page.locator("#engine-status")).to_have_text("Unknown")
    notices = page.locator("#engine-warnings p")
    expect(notices).to_contain_text(["may be worse than it looks", "repeats earlier values"])


def test_a_download_while_paused_is_what_the_screen_shows(page, url, http, manifest):
    page.goto(f"{url}/#/?search=E-0")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#freshness")).to_contain_text("Paused")
    post(http, url, rows(manifest, "E-0 new", life(manifest, 0)[:5]))
    listed = ids(downloaded(page))
    try:
        expect(page.locator("#rows a")).to_have_count(len(listed))
        assert sorted(page.locator("#rows a").all_inner_texts()) == sorted(listed)
    finally:
        http.delete(f"{url}/v1/engines/E-0 new")


def test_an_id_that_is_not_known_is_named_with_the_way_back(page, url):
    page.goto(f"{url}/#/?engine=nobody")
    expect(page.locator("#failure")).to_contain_text("'nobody' is unknown")
    page.get_by_role("link", name="Back to the fleet").click()
    expect(page.locator("#rows a")).to_have_count(25)


def test_the_keyboard_keeps_its_place_through_a_live_refresh(page, url, http, manifest):
    page.goto(f"{url}/#/?search=E-00")
    link = page.get_by_role("link", name="E-00")
    expect(link).to_be_visible()
    for _ in range(8):  # home, two views, pause, search, download, status, the engine
        page.keyboard.press("Tab")
    expect(link).to_be_focused()
    http.post(f"{url}/v1/engines/E-00/readings", json=reading(manifest, life(manifest, 0, 180), 5))
    expect(page.locator("#rows .age")).to_have_text("5")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="E-00")).to_be_focused()
    page.get_by_role("slider").press("ArrowRight")
    expect(page.locator("#chance")).to_contain_text("within 31 cycles")


def test_a_phone_shows_an_engine_at_once_and_nothing_spills_off_it(page, url):
    page.set_viewport_size({"width": 320, "height": 568})
    page.goto(url)
    expect(page.locator("#rows a").first).to_be_in_viewport()
    for address, view in [("", "#fleet"), (f"engine={LONG}", "#engine"), ("view=plan", "#plan")]:
        page.goto(f"{url}/#/?{address}")
        expect(page.locator(view)).to_be_visible()
        assert page.locator("html").evaluate("html => html.scrollWidth") == 320


def test_the_api_reference_works_offline(page, url):
    page.goto(f"{url}/docs")
    page.locator(".opblock-summary-path[data-path='/v1/fleet']").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("expected_failures")
