"""Prometheus as compose starts it, but for addresses, folders and pace."""

import json
import re
import shutil
from contextlib import suppress

import httpx
import yaml

from tests.deploy.compose import DEPLOY, compose
from tests.needs import program
from tests.servers import free_port, running

PAGE_URL = "http://127.0.0.1:1/plant"


def _composed(name, **variables):
    service = json.loads(compose("compose.yaml", **variables).stdout)["services"][name]
    return [word.replace("$$", "$") for word in service["entrypoint"]], service["environment"]


def running_prometheus(folder, targets, read_keys):
    """Its alerts fire as soon as their condition holds."""
    folder = shutil.copytree(DEPLOY / "prometheus", folder / "prometheus")
    config = yaml.safe_load((folder / "prometheus.yml").read_text().replace("/run/secrets", "."))
    config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"] = [
        config["scrape_configs"][0] | {"static_configs": [{"targets": targets}]}
    ]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    rules = folder / "rules.yml"
    rules.write_text(re.sub(r"(\s(keep_firing_)?for): \w+", r"\1: 0s", rules.read_text()))

    program("prometheus")
    variables = {"RULSTREAM_READ_KEY": read_keys, "PAGE_URL": PAGE_URL}
    (*shell, script), environment = _composed("prometheus", **variables)
    script = re.sub("/run/secrets|/etc/prometheus|(?<==)/prometheus", ".", script).strip()
    port = free_port()
    # Prometheus 3 expands variables in external labels unasked.
    options = f"--web.listen-address=127.0.0.1:{port} --enable-feature=expand-external-labels"
    command = [*shell, f"{script} {options}"]
    return running(command, folder, f"http://127.0.0.1:{port}", port, _is_ready, environment)


def _is_ready(server):
    with suppress(httpx.TransportError):
        return httpx.get(f"{server.url}/-/ready", trust_env=False, verify=False).is_success
