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
	for folder in reports/*/results; do .venv/bin/acdl stage report - $$(basename $$(dirname $$folder)); done
	for folder in reports/summary/*; do .venv/bin/acdl stage summary $$(basename $$folder); done

# DVC cannot include one file in another, so the other studies get copies of dvc.yaml's stages.
copy = { echo "\# Written by \`make stages\` from $(2)/dvc.yaml. Edit that file."; \
  echo "vars:"; echo "  - $(2)/conf/$(1).yaml"; \
  echo "  - {study: $(1), root: $(2), reports: $(3), drawing: src/acdl/experiment/reporting}"; \
  sed -n '/^stages:/,/^  metrics:/p' dvc.yaml | sed '/^$$/d; $$d'; }
stages:
	@$(call copy,paper,..,reports) > paper/dvc.yaml
	@$(call copy,suite_development,../..,data/reports) > suite/development/dvc.yaml
	@$(call copy,suite_report,../..,data/reports) > suite/report/dvc.yaml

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
