export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: install repro paper suite reports stages quick test lint docs ui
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
	.venv/bin/dvc repro $(if $(DATASET),paper/dvc.yaml:report@$(DATASET),--recursive paper)

suite: install | .git
	.venv/bin/dvc repro --recursive suite/$(PART)

# Draw every committed report again from its stored results.
reports: install
	.venv/bin/acdl stage redraw

# The other studies get copies of the stages in dvc.yaml. With CACHE=1, DVC keeps their outputs too.
copy = .venv/bin/acdl stage $(if $(CACHE),--cache) copy
stages: install
	.venv/bin/acdl stage configure
	$(copy) paper --file paper/dvc.yaml
	$(copy) suite_development --file suite/development/dvc.yaml --reports data/reports
	$(copy) suite_report --file suite/report/dvc.yaml --reports data/reports

quick: install
	.venv/bin/pytest --numprocesses 2 --dist worksteal -m 'not slow'

test: install
	.venv/bin/python -m compileall -q src
	.venv/bin/pytest --numprocesses 2 --dist worksteal

lint: install
	.venv/bin/ruff check . && .venv/bin/ruff format --check . && .venv/bin/mypy

docs: install
	rm -rf build/pages && mkdir -p build/pages
	git ls-files '*.md' '*.png' LICENSE conf reports/map src/acdl/experiment/schema.py ':!src/acdl/template' ':!tests' \
	  | tar -cf - -T - | tar -xf - -C build/pages
	.venv/bin/mkdocs build --strict

ui: install
	.venv/bin/acdl ui paper
