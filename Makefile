PYTHON ?= python3
export ORT_DISABLE_TELEMETRY = 1

.PHONY: demo test lint format benchmark

# The demo has an environment of its own, so that trying it does not download PyTorch.
demo: .venv-demo/installed
	.venv-demo/bin/radar-stream demo

test: .venv/installed
	.venv/bin/pytest
	$(MAKE) lint

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports
	.venv/bin/mypy --platform linux
	.venv/bin/mypy --platform darwin
	.venv/bin/mypy --platform win32

format: .venv/installed
	.venv/bin/ruff check --fix-only .
	.venv/bin/ruff format .

benchmark: .venv/installed
	.venv/bin/python tools/benchmark.py

.venv/installed: EXTRAS = [dev]
.venv/installed .venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.$(EXTRAS)'
	touch $@
