"""The CPU image, built from the Dockerfile and started. `make test-image` runs this, as root.

It needs no container engine and no image registry: buildah runs in a chroot, and a minimal Debian
with its own Python stands in for the base image.
"""

import json
import os
import re
import shutil
import ssl
import subprocess

import pytest

from rulstream import Client
from tests.deploy.installed import check_service
from tests.needs import ROOT, lacking, program
from tests.servers import answers, free_port, running

pytestmark = pytest.mark.image

(BASE,) = set(re.findall(r"^FROM (\S+:\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE))
PACKAGES = "ca-certificates,python-is-python3,python3,python3-venv"
CERTIFICATES = "etc/ssl/certs/ca-certificates.crt"


def output(*command):
    return subprocess.check_output([str(word) for word in command], text=True).strip()


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """The command, with a storage of its own that holds the image `rulstream`."""
    if os.geteuid() != 0:
        lacking("root")
    folder = tmp_path_factory.mktemp("image")
    buildah = ["env", "BUILDAH_ISOLATION=chroot", program("buildah"), "--storage-driver=vfs"]
    buildah += [f"--root={folder / 'storage'}", f"--runroot={folder / 'run'}"]
    base = output(*buildah, "from", "scratch")
    root = output(*buildah, "mount", base)
    output(program("debootstrap"), "--variant=minbase", f"--include={PACKAGES}", "bookworm", root)
    # Behind a proxy, pip must trust whom this machine trusts.
    shutil.copy(ssl.get_default_verify_paths().cafile, f"{root}/{CERTIFICATES}")
    output(*buildah, "config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", base)
    output(*buildah, "commit", "--rm", base, BASE)
    output(*buildah, "build", "--format=docker", "--pull-never", "--tag=rulstream", ROOT)
    yield buildah
    shutil.rmtree(folder)  # gigabytes, which pytest would keep


def test_the_image_serves_without_privileges_and_only_with_a_key(buildah, tmp_path, model):
    config = json.loads(output(*buildah, "inspect", "--type=image", "rulstream"))["Docker"][
        "config"
    ]
    container, port = output(*buildah, "from", "--pull-never", "rulstream"), free_port()
    # The container shares this machine's network, so it is kept to loopback.
    variables = [f"--env=RULSTREAM_PORT={port}", "--env=RULSTREAM_HOST=127.0.0.1"]
    run = [*buildah, "run", *variables, "--env=RULSTREAM_API_KEY=key", container, "--"]
    url = f"http://127.0.0.1:{port}"
    start, (_, *health_check) = config["Entrypoint"] + config["Cmd"], config["Healthcheck"]["Test"]

    keyless = [*buildah, "run", container, "--", *start]
    refused = subprocess.run(keyless, capture_output=True, text=True, timeout=90)
    assert refused.returncode == 1 and "--api-key" in refused.stderr
    assert output(*run, "id", "-u") == "10001"
    assert "torch" not in output(*run, "pip", "list")
    assert subprocess.run([*run, *health_check], capture_output=True).returncode == 1
    with running([*run, *start], tmp_path, url, port, answers) as service:
        check_service(service.url, model, "key")
        output(*run, *health_check)
    # Limits and timed samples have kernels of their own.
    output(*run, "rulstream", "train", "--limit=flow>1", "--step=1h", "--out=/tmp/pumps")
    with (
        running(
            [*run, *start, "--model=/tmp/pumps", "--data-dir=/tmp/data"],
            tmp_path,
            url,
            port,
            answers,
        ),
        Client(url, "key") as client,
    ):
        assert client.send("P", time="2026-01-01T00:00:00Z", sensors=[0.5])["readings"] == 1
    # A kernel that the build had not compiled would have been added to the copy.
    output(*run, "diff", "-r", "/opt/rulstream/kernels", "/tmp/kernels")
