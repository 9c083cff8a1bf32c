# Each target sets itself up. Without uv on the PATH, one is installed under .tools/.
UV := $(shell command -v uv || echo .tools/bin/uv)
export ORT_DISABLE_TELEMETRY := 1
# uv compiles nothing, so without a cache each process would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmark

demo: $(UV)
	UV_PROJECT_ENVIRONMENT=.venv-demo $(UV) run --quiet --frozen --no-dev --extra retrain plumewatch-export demo

test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -n 2 --dist worksteal -q -rs

lint: $(UV)
	$(UV) sync --quiet --frozen --all-extras
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

benchmark: $(UV)
	$(UV) run --quiet --frozen --all-extras python -m tests.benchmarks.peers

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
