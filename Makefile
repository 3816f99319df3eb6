export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install repro paper suite test lint ui
install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -d .venv || python3 -m venv .venv
	command -v uv || .venv/bin/python -m pip install --quiet uv
	env uv pip install --python .venv --compile-bytecode -c constraints.txt -e '.[dev]'
	touch $@

.git:
	git init

repro: install | .git
	.venv/bin/dvc repro

paper: install | .git
	.venv/bin/dvc repro paper/dvc.yaml$(if $(DATASET),:report@$(DATASET))

suite: install | .git
	.venv/bin/dvc repro suite/dvc.yaml$(if $(PART),:summary@suite_$(PART))

test: install
	.venv/bin/python -m compileall -q src
	.venv/bin/pytest --numprocesses 2 --dist worksteal

lint: install
	.venv/bin/ruff check . && .venv/bin/ruff format --check . && .venv/bin/mypy

ui: install
	.venv/bin/acdl ui
