# uv finds or downloads the interpreter in .python-version. PYTHON is used only to install uv when it is absent.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
LOCAL_UV := .venv-uv/$(SCRIPTS)/uv
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo $(LOCAL_UV))
INSTALL := $(UV) pip install --quiet --python .venv --constraint constraints.txt --editable

.PHONY: demo test test-long lint bench

demo: .venv/.installed
	$(BIN)/simbridge run monotone-highway

test: .venv/.installed-dev
	$(BIN)/simbridge doctor
	$(BIN)/python -m pytest -n 2 -m "not long"

test-long: .venv/.installed-dev
	$(BIN)/python -m pytest -n 2 -m long

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed
	$(INSTALL) ".[bench]"
	$(BIN)/python benchmarks/reference.py

# Runs outside the checkout, where a pyenv shim cannot fail on .python-version.
$(LOCAL_UV):
	@echo "Installing uv into .venv-uv"
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.venv-uv" \
		&& "$(CURDIR)/.venv-uv/$(SCRIPTS)/python" -m pip install --quiet --disable-pip-version-check --only-binary uv uv \
		|| { echo "Cannot install uv with $(PYTHON); see https://docs.astral.sh/uv/getting-started/installation/"; exit 1; }

.venv/.created: .python-version | $(filter $(LOCAL_UV),$(UV))
	$(UV) venv --quiet --allow-existing .venv
	@echo > $@

.venv/.installed: .venv/.created pyproject.toml constraints.txt
	@echo "Installing simbridge into .venv"
	$(INSTALL) .
	@echo > $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) ".[dev]"
	@echo > $@
