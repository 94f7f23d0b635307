"""The shipped configuration, rules and dashboards, in a real Prometheus."""

import json
import operator
import re
import subprocess
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from rulstream import Client
from rulstream.bridge.tally import Tally
from rulstream.model.bundle import STATUSES
from rulstream.notify.looking import Lookout
from tests.lives import life, reading
from tests.monitoring.scrapes import (
    GRAFANA,
    PROMETHEUS,
    Scrape,
    connected,
    frozen,
    overhaul,
    send,
    shifted,
)
from tests.monitoring.watchers import running_prometheus
from tests.needs import program
from tests.servers import running_redis, running_service, wait_until

DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in GRAFANA.glob("dashboards/*.json")}
PANELS = {panel["title"]: panel for one in DASHBOARDS.values() for panel in one["panels"]}
RULES = yaml.safe_load((PROMETHEUS / "rules.yml").read_text())
ALERTS = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"]}
VARIABLES = {
    "$job": "rulstream",
    "$instance": ".*",
    "$fleet": "(no name)?",
    "$__rate_interval": "5m",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory, model, manifest):
    """Two replicas on one Redis, with a fleet that has something for every panel.

    The read key is being rotated, so its variable holds the old one and the new.
    """
    folder = tmp_path_factory.mktemp("site")
    write_key, read_keys = "write-key-for-this-test", "old-read-key-of-this-test,the-new-read-key"
    keys = {"RULSTREAM_API_KEY": write_key, "RULSTREAM_READ_KEY": read_keys}
    with ExitStack() as stack:
        redis = stack.enter_context(running_redis(folder))
        options = ("--redis", redis.url)
        replicas = [
            stack.enter_context(connected(running_service(folder, *options, env=keys), write_key))
            for _ in range(2)
        ]
        lives = {f"E{n}": life(manifest, n, 200)[: 200 - 20 * n] for n in range(10)}
        lives["E9"][-1, -1] = np.nan
        lives["frozen"] = frozen(life(manifest, 11, 250)[:60])
        lives["abnormal"] = shifted(model, life(manifest, 12, 300)[:60])
        predictions = send(replicas[0], manifest, lives)
        send(replicas[0], manifest, {"failed": life(manifest, 10)})
        overhaul(replicas[0], "failed", failed=True)
        targets = [replica.base_url.netloc.decode() for replica in replicas]
        prometheus = stack.enter_context(connected(running_prometheus(folder, targets, read_keys)))
        site = SimpleNamespace(
            redis=redis, replicas=replicas, prometheus=prometheus, predictions=predictions
        )
        wait_until(lambda: values(site, "count(rulstream_store_up)") == [2])
        yield site


def values(site, query):
    for variable, value in VARIABLES.items():
        query = query.replace(variable, value)
    reply = site.prometheus.get("/api/v1/query", params={"query": query}).json()
    assert reply["status"] == "success", reply
    found = [float(series["value"][1]) for series in reply["data"]["result"]]
    return [value for value in found if not np.isnan(value)]


def alerts(site, name=None):
    """Those pending or firing."""
    found = site.prometheus.get("/api/v1/alerts").json()["data"]["alerts"]
    return [alert for alert in found if name in (None, alert["labels"]["alertname"])]


@pytest.mark.parametrize(
    "arguments",
    [
        "check config --syntax-only prometheus.yml",
        "check rules rules.yml",
        "test rules rules_test.yml",
    ],
)
def test_promtool_passes(arguments):
    command = [program("promtool"), *arguments.split()]
    done = subprocess.run(command, cwd=PROMETHEUS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_unit_test_and_says_what_to_do():
    tested = re.findall(r'alertname="(\w+)"', (PROMETHEUS / "rules_test.yml").read_text())
    assert set(tested) == set(ALERTS)
    assert all(rule["annotations"]["action"] for rule in ALERTS.values())


def test_rules_use_only_metrics_that_exist(site):
    used = {name for rule in ALERTS.values() for name in re.findall(r"rulstream_\w+", rule["expr"])}
    bridge = [one for family in Tally([]).registry.collect() for one in family.samples]
    rare = {"rulstream_fleet_departure_engines"}  # tests/api/test_no_rul.py sees it
    assert used <= {sample.name for sample in Scrape(site.replicas[0]).samples + bridge} | rare


def eventually(check):
    """Prometheus may still hold a scrape from another test, so its view gets time to settle."""
    with suppress(AssertionError):
        wait_until(lambda: operator.eq(*check()))
    found, wanted = check()
    assert found == wanted


def test_replicas_do_not_multiply_the_fleet(site):
    assert set(DASHBOARDS) == {"fleet", "service"}
    one_replica = f'job="$job", instance="{site.replicas[0].base_url.netloc.decode()}"'
    queries = [one["expr"] for panel in DASHBOARDS["fleet"]["panels"] for one in panel["targets"]]

    def answers(selector):
        found = [values(site, query.replace('job="$job"', selector)) for query in queries]
        return [np.sort(one).round(4).tolist() for one in found]

    eventually(lambda: (answers('job="$job"'), answers(one_replica)))
    counts = [[sum(one["status"] == status for one in site.predictions)] for status in STATUSES]
    tiles = [PANELS[status.title()]["targets"][0]["expr"] for status in STATUSES]
    eventually(lambda: ([values(site, query) for query in tiles], counts))


def test_each_flagged_engine_has_one_alert_and_nothing_else_does(site):
    wording = {
        "critical": "Engine {engine_id} may fail within {lower:.0f} cycles",
        "unknown": "The readings of engine {engine_id} support no verdict",
        "abnormal": "A sensor of engine {engine_id} departs from what is expected of it",
    }
    flagged = [one for one in site.predictions if one["status"] in wording]
    assert {one["status"] for one in flagged} == set(wording)
    wanted = sorted(wording[one["status"]].format(**one) for one in flagged)
    eventually(lambda: (sorted(one["annotations"]["summary"] for one in alerts(site)), wanted))


def test_every_dashboard_query_returns_data(site, manifest):
    empty = [target["expr"] for panel in PANELS.values() for target in panel["targets"]]
    first = reading(manifest, life(manifest, 0), 1)

    def all_have_data():
        replica = site.replicas[0]  # a rate needs traffic between two scrapes
        replica.post("/v1/engines/new/readings", json=first).raise_for_status()
        replica.delete("/v1/engines/new")
        replica.get("/v1/engines/new/rul")
        empty[:] = [query for query in empty if not values(site, query)]
        return not empty

    with suppress(AssertionError):
        wait_until(all_have_data)
    assert empty == []


def test_every_variable_of_a_dashboard_has_values(site):
    for dashboard in DASHBOARDS.values():
        for variable in dashboard["templating"]["list"][1:]:
            if listed := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
                series, label = listed.groups()
                assert values(site, f'{series} and on ({label}) up{{{label}!=""}}')
            else:
                assert values(site, re.fullmatch(r"query_result\((.*)\)", variable["query"])[1])


def test_a_full_store_is_down_but_its_fleet_is_still_reported(site):
    def limit_memory(size):
        command = [program("redis-cli"), "-u", site.redis.url, "config", "set", "maxmemory", size]
        subprocess.run(command, check=True, capture_output=True)

    limit_memory("1")
    try:
        wait_until(lambda: len(alerts(site, "StoreDown")) == 2)
        with Client(str(site.replicas[0].base_url), "the-new-read-key") as client:
            concerns = Lookout(client, None, str(site.prometheus.base_url)).look([]).concerns
        assert [one.name for one in concerns if one.key.kind == "alert"] == ["StoreDown"] * 2
        assert {"unreachable", "critical"} <= {one.key.kind for one in concerns}
        assert Scrape(site.replicas[0]).value("engines", status="critical") > 0
    finally:
        limit_memory("0")
        wait_until(lambda: not alerts(site, "StoreDown"))


def test_a_dead_store_gives_no_fleet_gauges_rather_than_zeros(tmp_path):
    with (
        running_redis(tmp_path) as redis,
        connected(running_service(tmp_path, "--redis", redis.url)) as client,
    ):
        assert Scrape(client).find("engines")
        redis.kill()
        scrape = Scrape(client)
    assert scrape.value("store_up") == 0
    assert not scrape.find("engines")
    assert scrape.find("model_info")
