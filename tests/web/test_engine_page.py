"""One engine's view: its figures and charts, its earlier lives, and what can be done to it."""

import re
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.lives import life, rows
from tests.servers import running_service
from tests.web.fleets import MARKUP, post, shown, with_departure

# For each tenth of a chart's width, whether anything is drawn there in the line's blue.
INKED = """canvas => {
  const { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  const tenths = Array(10).fill(false);
  for (let at = 0; at < data.length; at += 4) {
    const blue = data[at + 3] && data[at + 2] - data[at] > 120;
    tenths[Math.floor((10 * ((at / 4) % width)) / width)] ||= Boolean(blue);
  }
  return tenths;
}"""


@pytest.fixture(scope="module")
def url(tmp_path_factory, http, manifest):
    broken = life(manifest, 31, 180)[:160]
    broken[-20:, len(manifest.settings) + 1] = np.nan
    with running_service(tmp_path_factory.mktemp("page")) as server:
        post(http, server.url, rows(manifest, MARKUP, broken))
        yield server.url


def test_an_engine_s_page_gives_the_risk_and_the_reasons(page, url, http, manifest):
    page.goto(url)
    expect(page.locator("#rows tr", has_text=MARKUP)).to_contain_text("is missing")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    assert page.locator("main img").count() == 0

    engine = f"{url}/v1/engines/{quote(MARKUP, safe='')}"
    prediction = http.get(f"{engine}/rul").json()
    expect(page.locator("#estimate")).to_have_text(f"{shown(prediction['rul'])} cycles")
    expect(page.locator("#engine-warnings p")).to_have_count(2)
    expect(page.locator("#engine-warnings")).to_contain_text(prediction["warnings"][0])
    horizon = round(prediction["rul"])
    page.get_by_label("Horizon, exactly").fill(str(horizon))
    chance = http.get(f"{engine}/rul?horizon={horizon}").json()["failure_probability"]
    expect(page.locator("#chance")).to_have_text(f"{shown(100 * chance)}% within {horizon} cycles")
    page.get_by_label("Horizon, exactly").fill("9999")
    expect(page.locator("#chance")).to_have_text(f"over 99% within {manifest.cap} cycles")

    costliest = http.get(f"{engine}/explanation").json()["sensors"][0]
    driver = page.locator("#drivers tr").first
    for text in (costliest["name"], costliest["unit"], shown(-costliest["effect"], "0.1")):
        expect(driver).to_contain_text(text)
    expect(page.locator("#trends figure").first).to_contain_text("missing")
    page.get_by_role("button", name=re.compile("Show all")).click()
    expect(page.locator("#trends canvas")).to_have_count(len(manifest.sensors))

    past = http.get(f"{engine}/history").json()["readings"]
    page.locator("#rul-chart .u-over").hover()
    cycle, *numbers = re.findall(r"\d+", page.locator("#rul-chart .tip").inner_text())
    assert numbers == [shown(past[int(cycle) - 1][name]) for name in ("rul", "lower", "upper")]


def test_charts_draw_what_was_measured_and_nothing_else(page, url, http, manifest):
    values = life(manifest, 1, 220)
    values[::2, len(manifest.settings)] = np.nan  # a sensor that has no effect on the estimate
    post(http, url, rows(manifest, "gaps", values, [*range(1, 41), *range(151, 201)]))
    page.goto(f"{url}/#/?engine=gaps")
    patchy = page.locator("#trends figure").first
    expect(patchy).to_contain_text(f"{manifest.sensors[0].name} ")
    for chart in (page.locator("#rul-chart"), patchy):
        expect(chart.locator("canvas")).to_be_visible()
        page.wait_for_timeout(100)  # it is drawn once it has its size
        tenths = chart.locator("canvas").evaluate(INKED)
        assert any(tenths[:4]) and not any(tenths[4:7]) and any(tenths[7:])


def test_a_failed_explanation_costs_only_its_own_card(page, url):
    page.route("**/explanation", lambda route: route.fulfill(status=503, json={"detail": "busy"}))
    page.goto(f"{url}/#/?engine={quote(MARKUP, safe='')}")
    expect(page.locator("#unexplained")).to_contain_text("busy")
    for part in ("#estimate", "#rul-chart canvas", "#trends canvas"):
        expect(page.locator(part).first).to_be_visible()
    page.unroute("**/explanation")
    expect(page.locator("#drivers")).to_be_visible()
    expect(page.locator("#unexplained")).to_be_hidden()


def test_an_abnormal_engine_shows_its_reason_and_values_and_no_figure(page, url, http, manifest):
    values, sensor = with_departure(manifest, life(manifest, 1, 300)[:60])
    post(http, url, rows(manifest, "odd", values))
    page.goto(url)
    row = page.locator("#rows tr", has_text="odd")
    expect(row).to_contain_text(f"{sensor} has been abnormal since cycle 53")
    assert not re.search(r"\d", " ".join(row.locator(".rul, .interval").all_inner_texts()))
    page.get_by_role("link", name="Plan").click()
    expect(page.locator("#plan-rows tr")).to_contain_text(["Inspect now", sensor, "Order"])
    page.locator("#plan-rows a").first.click()
    for figure in ("#estimate", "#chance"):
        expect(page.locator(figure)).to_contain_text("Not known")
    expect(page.locator("#drivers")).to_be_hidden()
    assert last_drawn(page, sensor) == pytest.approx(values[-1, 3 + 6], abs=0.1)
    expect(page.locator("#trends .tip").first).to_contain_text("not believed")


def test_a_dead_sensor_is_not_drawn_as_moving_with_the_load(page, url, http, manifest):
    values = life(manifest, 1, 300)[:60]
    values[40:, 3 + 6] = 0
    assert len(np.unique(values[-9:, 0].round())) > 1
    post(http, url, rows(manifest, "dead", values))
    page.goto(f"{url}/#/?engine=dead")
    assert {last_drawn(page, manifest.sensors[6].name, back) for back in range(4)} == {0}


def last_drawn(page, sensor, back=0):
    """The value under the pointer, near the right end of this sensor's chart."""
    figure = page.locator("#trends figure", has_text=f"{sensor} ")
    plot = figure.locator(".u-over")
    plot.hover()
    plot.hover(position={"x": plot.bounding_box()["width"] - 2 - 12 * back, "y": 9})
    return float(re.search(r": ([\d.,]+)", figure.locator(".tip").inner_text())[1].replace(",", ""))
