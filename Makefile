# Needs Python 3.11 or later and Node. Each target installs what else it needs, into .venv or .tools.
PYTHON ?= python3
MICROMAMBA ?= micromamba
BIN := .venv/bin
LAMBDA_PINS := infra/tfstate_guard_deploy/lambda-requirements.txt
LAMBDA_PYTHON := 3.13
E2E_PROGRAMS := terraform=1.15.5 opentofu=1.11.5 terraform-provider-aws=6.46.0 terraform-provider-random=3.9.0 \
	terragrunt=1.0.6 python=$(LAMBDA_PYTHON)
# Real servers with their providers, for the release tests of `fix`.
SERVERS := postgresql=18.6 terraform-provider-postgresql=1.26.0 kubernetes-server=1.34.3 etcd=3.4.16 \
	terraform-provider-kubernetes=3.1.0
BENCHMARKS ?= read_and_diff dangling restore_memory calls index mass_loss cold_start load backtest scaling start run fix
SCHEDULES ?= 100000
CDK_CLI := aws-cdk@2.1149.0
# A policy evaluator for the tests, with all that it depends on. It is under the AGPL, and never shipped.
EVALUATOR := $(addprefix @cloud-copilot/iam-,simulate@0.1.173 data@0.21.202609261 policy@0.1.109 utils@0.1.82)
TOOL_VERSIONS := $(E2E_PROGRAMS) $(CDK_CLI)

# uv installs no bytecode. If none were kept, every process would compile moto and the CDK again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help setup tools servers demo test lint format e2e release-check soak bench pins

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1	/p' Makefile

setup: .venv/.installed ## Install the project and its pinned dependencies into .venv

tools: .tools/.installed .venv/evaluator/.installed ## Install terraform, tofu, Terragrunt, the CDK CLI and a policy evaluator. Needs Linux and micromamba

servers: .servers/.installed ## Install PostgreSQL and a Kubernetes API server, with their providers. Needs what tools needs

demo: setup ## Play six stories on a local imitation of AWS
	$(BIN)/tfstate-guard demo

test: setup .venv/evaluator/.installed ## Run all tests but the end-to-end ones. ARGS goes to pytest
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: setup ## Check style, types and imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	! grep -rnE --include='*.py' '^(from|import) tests\b.*\btest_' tests

format: setup ## Fix style
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

e2e: setup tools servers ## Deploy the stack and the module into moto and run real terraform and tofu. Needs Linux, micromamba and Chromium
	$(BIN)/pytest -n 2 --dist loadfile -m e2e $(ARGS)

release-check: setup tools servers ## Run the tests that .ci/run leaves out. Needs what e2e needs
	$(BIN)/pytest -n 2 --dist loadfile -m release $(ARGS)

soak: setup ## Simulate 100,000 schedules of crashes and races, or SCHEDULES
	$(BIN)/python -m tests.simulation.schedule $(SCHEDULES)

bench: setup ## Run every benchmark, or BENCHMARKS. Needs Linux, and Python 3.13 on PATH or from `make tools`
	@status=0; for name in $(BENCHMARKS); do \
		PATH="$$PATH:$(CURDIR)/.tools/bin" $(BIN)/python -m benchmarks.$$name || status=1; \
	done; exit $$status

pins: setup ## Bring the pins in line with pyproject.toml. ARGS=--upgrade takes the newest versions
	echo '--editable .' | $(BIN)/uv pip compile - --quiet --no-header --no-annotate --universal --python-version 3.11 \
		$(ARGS) --group dev --no-emit-package tfstate-guard -o requirements-dev.txt
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --python-platform linux --python-version $(LAMBDA_PYTHON) \
		--group lambda --constraints requirements-dev.txt --generate-hashes -o $(LAMBDA_PINS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements-dev.txt uv

.venv/.installed: requirements-dev.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirements requirements-dev.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	@touch $@

# Each stamp holds the versions that were installed, so only a change of those installs again.
ifneq ($(EVALUATOR),$(shell cat .venv/evaluator/.installed 2>/dev/null))
.PHONY: .venv/evaluator/.installed
endif
.venv/evaluator/.installed: | $(BIN)/uv
	npm install --silent --no-audit --no-fund --no-package-lock --ignore-scripts --save-exact --prefix $(@D) $(EVALUATOR)
	@echo '$(EVALUATOR)' > $@

ifneq ($(TOOL_VERSIONS),$(shell cat .tools/.installed 2>/dev/null))
.PHONY: .tools/.installed
endif
.tools/.installed:
	@command -v $(MICROMAMBA) >/dev/null || { echo "make tools needs micromamba: https://mamba.readthedocs.io" >&2; exit 1; }
	rm -rf .tools
	$(MICROMAMBA) create --quiet --yes --prefix "$(CURDIR)/.tools" --override-channels --channel conda-forge $(E2E_PROGRAMS)
	npm install --silent --no-audit --no-fund --global --prefix .tools $(CDK_CLI)
	@echo '$(TOOL_VERSIONS)' > $@

ifneq ($(SERVERS),$(shell cat .servers/.installed 2>/dev/null))
.PHONY: .servers/.installed
endif
.servers/.installed: | .tools/.installed
	rm -rf .servers
	$(MICROMAMBA) create --quiet --yes --prefix "$(CURDIR)/.servers" --override-channels --channel conda-forge $(SERVERS)
	@echo '$(SERVERS)' > $@
