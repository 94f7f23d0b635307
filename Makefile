# The first run of each target sets up what it needs, in .venv.
PYTHON ?= python3
PIP = .venv/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-image lint model limits-model benchmark programs

demo: .venv/service-installed
	.venv/bin/rulstream serve --demo

# Many tests wait for servers, so three keep two cores busy. They start hundreds of processes, which
# share what is compiled: Python's bytecode, and the kernels.
test: export PYTHONDONTWRITEBYTECODE =
test: .venv/tools-installed programs
	.venv/bin/python -m rulstream.serving.precompile
	.venv/bin/pytest --numprocesses 3 --dist loadfile

# Needs root, buildah and debootstrap.
test-image: .venv/tools-installed
	.venv/bin/pytest -m image

lint: .venv/tools-installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-logo
	.venv/bin/mypy

# Rebuilds the shipped bundle: minutes on a GPU, hours on a CPU.
model: .venv/tools-installed
	.venv/bin/rulstream train "$$(.venv/bin/rulstream fetch)"/train_FD00?.txt \
		--out models/turbofan --overwrite --recipe ae-gru --epochs 1600 --seed 0

# Rebuilds the network that forecasts limits, from made-up curves.
limits-model: .venv/tools-installed
	.venv/bin/python -m rulstream_training.limits models/limits/network.onnx

benchmark: .venv/service-installed
	.venv/bin/python -m benchmarks --into docs/performance.md

# Without Redis, its tests are skipped and say so.
programs:
	@command -v redis-server >/dev/null || tests/install-redis || echo "Could not install Redis."

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/service-installed: pyproject.toml constraints.txt | .venv/bin/python
	$(PIP) --editable .
	@touch $@

.venv/tools-installed: pyproject.toml constraints.txt | .venv/bin/python
	$(PIP) --editable '.[train,dev]'
	@touch $@ .venv/service-installed
