"""The Dockerfile's commands, a wheel and a git URL, each installed outside the checkout."""

import json
import re
import subprocess

import pytest

from rulstream import Client
from tests.commands import succeeds
from tests.deploy.installed import OLDEST, copy_from_checkout, outside, python
from tests.lives import life
from tests.needs import ROOT, lacking, program
from tests.pumps import pump_rows, save
from tests.servers import answers, clean_environment, free_port, running

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


def instructions(stage, verb):
    (body,) = re.findall(rf" AS {stage}\n(.*?)(?:\nFROM |\Z)", DOCKERFILE, re.DOTALL)
    return re.findall(rf"^{verb} (.*)", body, re.MULTILINE)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new environment, made as the image's is, on the oldest Python."""
    source, prefix = tmp_path_factory.mktemp("src"), tmp_path_factory.mktemp("opt")
    for copy in instructions("build-cpu", "COPY"):
        copy_from_checkout(copy.split()[:-1], source)
    for command in instructions("build-cpu", "RUN"):
        command = re.sub("^python", python(OLDEST), command.replace("/opt/rulstream", str(prefix)))
        subprocess.run(command, shell=True, cwd=source, env=outside(), check=True)
    return prefix / "bin"


def serves_and_predicts(programs, folder, manifest):
    port = free_port()
    variables = dict(pair.split("=") for pair in instructions("runtime", "ENV")[0].split())
    assert variables["RULSTREAM_HOST"] == "0.0.0.0"
    variables |= {"RULSTREAM_HOST": "127.0.0.1", "RULSTREAM_PORT": str(port), "PATH": str(programs)}
    variables |= {"RULSTREAM_DATA_DIR": str(folder), "RULSTREAM_API_KEY": "key"}
    # The entry point copies the image's compiled kernels into place, and then runs the command.
    (entry, (verb,)) = (json.loads(*instructions("runtime", one)) for one in ("ENTRYPOINT", "CMD"))
    (name,) = re.findall(r'exec (\w+) "\$@"', entry[2])
    variables["NUMBA_CACHE_DIR"] = str(programs.parent / "kernels")
    check = json.loads(instructions("runtime", "HEALTHCHECK")[0].partition(" CMD ")[2])

    def call(*command, **options):
        environment = clean_environment(variables)
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, **options)

    values = life(manifest, 0)[:120]
    file = "".join(f"a,{n},{','.join(map(str, row))}\n" for n, row in enumerate(values, 1)).encode()
    url = f"http://127.0.0.1:{port}"
    with running([programs / name, verb], folder, url, port, answers, variables):
        assert call(*check).returncode == 0
        assert call(name, "replay", "-", "--url", url, input=file).returncode == 0
        with Client(url, "key") as client:
            assert client.rul("a")["readings"] == 120
    assert call(*check).returncode == 1
    assert call(name, "predict", "-", input=file).stdout == (
        succeeds("predict", "-", input=file).stdout_bytes
    )
    pumps = save(folder / "pumps.csv", pump_rows(5, length=30))
    assert call(name, "train", pumps, "--healthy", "--out", "watch").returncode == 0
    without_extra = call(name, "train", pumps, "--out", "wear")
    assert b"'.[train]'" in without_extra.stdout + without_extra.stderr
    assert (next(programs.parent.glob("lib/*/site-packages")) / "rulstream/web/index.html").exists()


def reinstall(programs, what):
    subprocess.run(
        [programs / "pip", "install", "--force-reinstall", "--no-deps", what], check=True
    )


def test_the_image_s_commands(installed, tmp_path, manifest):
    serves_and_predicts(installed, tmp_path, manifest)


def test_a_wheel(installed, tmp_path, manifest):
    subprocess.run([installed / "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    reinstall(installed, *tmp_path.glob("*.whl"))
    serves_and_predicts(installed, tmp_path, manifest)


def test_a_git_url(installed, tmp_path, manifest):
    if not (program("git") and (ROOT / ".git").exists()):
        lacking("a git checkout")
    reinstall(installed, f"git+{ROOT.as_uri()}")
    serves_and_predicts(installed, tmp_path, manifest)
