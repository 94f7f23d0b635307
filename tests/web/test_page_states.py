"""One service from locked to empty to silent to gone, with a bundle that has its own words."""

import signal

import pytest
from playwright.sync_api import expect

from tests.lives import life, rows
from tests.servers import running_service, wait_until
from tests.web.fleets import downloaded, ids, post, shipped_but

READ_KEY, WRITE_KEY = "key-that-only-reads-0123456789", "key-that-also-writes-0123456789"
CAUTIONS = ["Only 3 lives failed.", "Its intervals held <b>half</b> of the time."]


@pytest.fixture
def pumps(tmp_path):
    def own_words(manifest):
        sensors = [
            {"name": f"<b>probe {number}", "description": "<i>Casing", "unit": "<u>mm"}
            for number in range(len(manifest["sensors"]))
        ]
        clock = {"time_step": 7200, "cycle": {"name": "logged", "unit": "s"}}
        return clock | {"id": "pumps-0a1b", "sensors": sensors, "measured": {"cautions": CAUTIONS}}

    return shipped_but(tmp_path / "pumps", own_words)


def enter(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def test_each_state_says_what_is_going_on(page, http, manifest, pumps, tmp_path):
    options = ["--model", pumps, "--api-key", WRITE_KEY, "--read-key", READ_KEY]
    options += ["--silent-after", 1]
    with running_service(tmp_path, *options) as server:
        page.goto(server.url)
        expect(page.get_by_role("heading", name="Enter your key")).to_be_visible()
        expect(page.locator("#key-refused")).to_be_hidden()
        enter(page, "wrong ключ")
        expect(page.locator("#key-refused")).to_be_visible()
        enter(page, READ_KEY)
        expect(page.locator("#empty")).to_contain_text(f"--url {server.url}")
        expect(page.locator("#first-command")).to_contain_text("RULSTREAM_API_KEY=")
        expect(page.get_by_role("heading", name="No pumps yet")).to_be_visible()

        body = {"readings": rows(manifest, "Pump 7", life(manifest, 0, 180)[:150])}
        headers = {"Authorization": f"Bearer {WRITE_KEY}"}
        reply = http.post(f"{server.url}/v1/readings", json=body, headers=headers).json()
        expect(page.locator("#rows .heard")).to_contain_text("Silent")
        expect(page.locator("#count-silent")).to_have_text("1")
        expect(page.locator("#forecast dt")).to_have_text([f"Within {n} h" for n in (20, 60, 120)])
        expect(page.get_by_role("note").get_by_role("listitem")).to_have_text(CAUTIONS)
        hours = float(page.locator("#rows .rul b").inner_text())
        assert hours == pytest.approx(2 * reply["predictions"][0]["rul"], abs=0.5)
        assert ids(downloaded(page)) == ["Pump 7"]

        page.get_by_role("link", name="Pump 7").click()
        expect(page.locator("#engine-warnings")).to_contain_text("gone silent")
        expect(page.get_by_role("note").get_by_role("listitem")).to_have_text(CAUTIONS)
        expect(page.get_by_role("button", name="Record an overhaul")).to_be_hidden()
        expect(page.locator("#chance")).to_contain_text("within 60 h")
        for text in ("<b>probe", "<i>Casing", "<u>mm"):
            expect(page.locator("#drivers tr").first).to_contain_text(text)

    expect(page.locator("#trouble")).to_contain_text("may be out of date")
    expect(page.locator("#engine")).to_be_visible()
    page.get_by_role("link", name="← Fleet").click()
    expect(page.locator("#trouble")).to_contain_text("will open when it is back")
    expect(page.locator("#estimate")).to_be_visible()

    with running_service(tmp_path, *options, port=server.port):
        expect(page.get_by_role("link", name="Pump 7")).to_be_visible()
        expect(page.locator("#trouble")).to_be_hidden()
        page.get_by_role("banner").get_by_role("button", name="Sign out").click()
        expect(page.locator("#locked")).to_be_visible()
        enter(page, WRITE_KEY)
        page.get_by_role("link", name="Pump 7").click()
        expect(page.get_by_role("button", name="Record an overhaul")).to_be_visible()

        # The browser keeps a page that is left, figures and all, for Back.
        page.evaluate("addEventListener('pageshow', (e) => (sessionStorage.kept = e.persisted))")
        page.goto(f"{server.url}/?other")
        page.get_by_role("banner").get_by_role("button", name="Sign out").click()
        expect(page.locator("#locked")).to_be_visible()
        page.evaluate("history.back()")
        wait_until(lambda: "other" not in page.url or page.wait_for_timeout(50))
        expect(page.locator("#locked")).to_be_visible()
        assert page.evaluate("sessionStorage.kept") == "true"
        assert "Pump 7" not in page.content()


def test_an_outage_leaves_no_lit_filter_and_no_old_error_even_while_paused(
    page, http, manifest, tmp_path
):
    with running_service(tmp_path) as server:
        worn = life(manifest, 0, 130)
        post(http, server.url, rows(manifest, "worn", worn) + rows(manifest, "new", worn[:9]))
        page.goto(server.url)
        page.get_by_role("button", name="Pause").click()
        expect(page.locator("#freshness")).to_contain_text("Paused")

        server.process.send_signal(signal.SIGSTOP)
        page.get_by_role("radio", name="Healthy").check()
        expect(page.get_by_text("Waiting for the service")).to_be_visible()
        server.process.send_signal(signal.SIGCONT)
        expect(page.get_by_text("Waiting for the service")).to_be_hidden()

    page.get_by_role("button", name="Download CSV").click()
    expect(page.locator("#download-failed")).to_be_visible()
    page.get_by_role("radio", name="Critical").click()
    expect(page.locator("#trouble")).to_contain_text("will open when it is back")
    expect(page.get_by_role("radio", name="Healthy")).to_be_checked()
    expect(page.locator("#rows a")).to_have_text(["new"])
    with running_service(tmp_path, port=server.port):
        expect(page.locator("#rows a")).to_have_text(["worn"])
        expect(page.get_by_role("radio", name="Critical")).to_be_checked()
        expect(page.get_by_role("alert")).to_have_count(0)
        assert ids(downloaded(page)) == ["worn"]
