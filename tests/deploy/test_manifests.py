"""compose and Kubernetes, as far as their own tools can check them without an engine."""

import json
import subprocess
from unittest import mock

import pytest
import yaml

from rulstream import Client
from rulstream.cli.bridge import bridge
from rulstream.cli.notify import notify
from rulstream.cli.serve import serve
from tests.deploy.compose import DEPLOY, SECRETS, compose
from tests.lives import life, reading
from tests.needs import ROOT, program
from tests.servers import running_redis, running_service

OPTIONS = {option.envvar for option in serve.params}


def kustomize(overlay):
    built = subprocess.check_output(
        [program("kustomize"), "build", DEPLOY / "kubernetes" / overlay]
    )
    return {(one["kind"], one["metadata"]["name"]): one for one in yaml.safe_load_all(built)}


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(missing):
    run = compose("compose.yaml", **{missing: ""})
    assert run.returncode and missing in run.stderr


@pytest.mark.parametrize(("extra", "target"), [([], "cpu"), (["compose.gpu.yaml"], "gpu")])
def test_compose_names_what_exists_and_publishes_only_on_loopback(extra, target):
    services = json.loads(compose("compose.yaml", *extra).stdout)["services"]
    assert set(services) == {"rulstream", "redis", "prometheus", "notify", "grafana"}
    assert services["rulstream"]["build"]["target"] == target
    assert f" AS {target}\n" in (ROOT / "Dockerfile").read_text()
    assert set(services["rulstream"]["environment"]) <= OPTIONS
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        mounted = [one["source"] for one in service.get("volumes", []) if one["type"] == "bind"]
        assert all((DEPLOY / source).exists() for source in mounted)


@pytest.mark.parametrize("overlay", ["base", "gpu"])
def test_kubernetes_probes_real_routes_and_scales(http, overlay):
    built = kustomize(overlay)
    (container,) = built["Deployment", "rulstream"]["spec"]["template"]["spec"]["containers"]
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert http.get(container[probe]["httpGet"]["path"]).is_success
    assert {one["name"] for one in container["env"]} - OPTIONS == {"REDIS_PASSWORD"}
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == (overlay == "gpu")
    assert built["HorizontalPodAutoscaler", "rulstream"]["spec"]["minReplicas"] == 2

    (volume,) = built["StatefulSet", "rulstream-redis"]["spec"]["template"]["spec"]["volumes"]
    configuration = built["ConfigMap", volume["configMap"]["name"]]["data"]["redis.conf"]
    assert "appendfsync always" in configuration and "requirepass" not in configuration


def test_a_gpu_rollout_needs_no_spare_gpu():
    built = kustomize("gpu")
    pace = built["Deployment", "rulstream"]["spec"]["strategy"]["rollingUpdate"]
    assert pace == {"maxSurge": 0, "maxUnavailable": 1}
    assert built["HorizontalPodAutoscaler", "rulstream"]["spec"]["maxReplicas"] == 2


def test_the_shipped_redis_is_taken_without_a_warning(tmp_path, manifest):
    configuration = DEPLOY / "redis" / "redis.conf"
    with (
        running_redis(tmp_path, configuration, "--maxmemory", "2gb") as redis,
        running_service(tmp_path, "--redis", redis.url) as service,
        Client(service.url) as client,
    ):
        assert client.send("A", **reading(manifest, life(manifest, 0), 1))["readings"] == 1
        levels = {json.loads(line)["level"] for line in service.log().splitlines()}
    assert levels == {"info"}


def all_services(**variables):
    run = compose("compose.yaml", COMPOSE_PROFILES="mqtt", **variables)
    return json.loads(run.stdout)["services"]


def test_compose_passes_on_every_option_of_the_bridge():
    options = {one.envvar for one in bridge.params if "MQTT" in str(one.envvar)}
    given = dict.fromkeys(options - {"RULSTREAM_MQTT_METRICS"}, "given")
    found = all_services(BRIDGE_FLEET="pumps", **given)["bridge"]["environment"]
    assert found.items() >= given.items()
    assert set(found) - options == {"RULSTREAM_URL", "RULSTREAM_API_KEY"}
    assert found["RULSTREAM_URL"] == "http://rulstream:8000/fleets/pumps"


def test_what_compose_leaves_empty_takes_its_default():
    given = {"RULSTREAM_MQTT_URL": "mqtt://127.0.0.1", "RULSTREAM_MQTT_TOPIC": "a/{engine}"}
    with mock.patch.dict("os.environ", all_services(**given)["bridge"]["environment"]):
        found = bridge.make_context("bridge", []).params
    assert (found["protocol"], found["ca"], found["tag_pattern"]) == ("5", None, ())


def test_compose_s_notify_gets_the_read_key_and_remembers():
    service = all_services(RULSTREAM_READ_KEY="read", ALERTS_TO="ntfy://a")["notify"]
    found, known = service["environment"], {one.envvar for one in notify.params}
    assert set(found) - known <= {"RULSTREAM_URL", "RULSTREAM_API_KEY", "ALERTS_TO"}
    assert (found["RULSTREAM_API_KEY"], found["ALERTS_TO"]) == ("read", "ntfy://a")
    assert [one["target"] for one in service["volumes"]] == [found["RULSTREAM_NOTIFY_STATE"]]


def test_each_image_that_compose_builds_has_its_own_tag_and_a_writable_tmp():
    built = {name: one for name, one in all_services().items() if "build" in one}
    assert len({one.get("image", name) for name, one in built.items()}) == len(built) == 3
    assert all(one["read_only"] and one["tmpfs"] == ["/tmp"] for one in built.values())
