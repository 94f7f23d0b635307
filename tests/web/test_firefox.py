"""One visit through every view in Firefox. Playwright drives only its own build of it."""

import shutil
from contextlib import ExitStack

from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.lives import life, rows
from tests.needs import program
from tests.servers import running_service, wait_until
from tests.web.fleets import post

VISIBLE_TEXT = """const element = document.querySelector(arguments[0]);
return element?.checkVisibility() ? element.innerText : "";"""
NO_NETWORK = {"type": 1, "socks": "127.0.0.1", "socks_port": 1, "socks5_remote_dns": True}


def test_firefox_shows_every_view_and_records_an_overhaul(tmp_path, http, manifest, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    options = FirefoxOptions()
    options.binary_location = shutil.which("firefox") or program("firefox-esr")
    options.add_argument("--headless")
    # Whatever Firefox itself would fetch goes to a closed port of this machine.
    for name, value in NO_NETWORK.items():
        options.set_preference(f"network.proxy.{name}", value)
    with ExitStack() as stack:
        server = stack.enter_context(running_service(tmp_path, "--model", "", "--model", "spare="))
        worn = life(manifest, 0, 130)
        post(http, server.url, rows(manifest, "worn", worn) + rows(manifest, "new", worn[:9]))
        firefox = stack.enter_context(Firefox(options, FirefoxService(program("geckodriver"))))
        firefox.implicitly_wait(60)

        def click(selector):
            element = firefox.find_element(By.CSS_SELECTOR, selector)
            wait_until(lambda: element.rect["width"])
            element.click()

        def shows(selector, text):
            wait_until(lambda: text in (firefox.execute_script(VISIBLE_TEXT, selector) or ""))

        firefox.get(f"{server.url}/#/?view=site")
        shows("#site-rows", "worn")
        menu = firefox.find_element(By.ID, "fleets")
        menu.send_keys(Keys.DOWN, Keys.DOWN, Keys.UP, Keys.ENTER)
        shows("#shown", "1 to 2 of 2")
        click("#filter [value=critical]")
        shows("#shown", "1 to 1 of 1")
        click("#to-plan")
        shows("#plan-rows", "worn")
        click("#plan-rows a")
        shows("#drivers", "sensor_")
        assert len(firefox.find_elements(By.CSS_SELECTOR, "#engine canvas")) >= 7
        for control in ("#record", "[name=failed][value=yes]", "#action-confirm"):
            click(control)
        shows("#engine-status", "In the shop")
