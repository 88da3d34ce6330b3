# Every target does its own set-up, which is quick once it has been done.
# Pass more to pytest with ARGS, as in: make test ARGS='-k merge'

BIN := .venv/bin
# The tests mostly wait for other processes, so there are more workers than cores.
JOBS ?= 6
E2E_JOBS ?= 3

.PHONY: run check test test-e2e test-full bench soak lint system dev agents

run: system
	@sh scripts/setup-venv.sh run
	@$(BIN)/mux demo

check: lint
	$(BIN)/pytest tests/unit $(ARGS)

test: system dev
	$(BIN)/pytest -n $(JOBS) --ignore tests/e2e -m 'not e2e and not slow' $(ARGS)

test-e2e: system dev agents
	$(BIN)/pytest -n $(E2E_JOBS) -m 'e2e and not slow' $(ARGS)

test-full: system agents
	@sh scripts/test-full.sh $(SETUP) -- -n $(E2E_JOBS) $(ARGS)

bench: system dev
	@sh scripts/setup-peers.sh
	$(BIN)/python -m benchmarks $(ARGS)

soak: system dev
	$(BIN)/python -u -m tests.e2e.kills.soak $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

system:
	@sh scripts/setup-system.sh

dev:
	@sh scripts/setup-venv.sh dev

agents:
	@sh scripts/setup-agents.sh
