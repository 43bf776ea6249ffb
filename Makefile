PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := $(shell find src -type f) setup.py pyproject.toml
C_WARNINGS := -std=gnu11 -O2 -Wall -Wextra -Werror
MACHINE := $(shell uname -m)
# Many tests start a process, which would otherwise compile the package again.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal
ZIG := $(abspath $(BIN)/python) -m ziglang cc -target $(MACHINE)-linux-gnu.2.17

.PHONY: demo test test-long test-oldest lint sanitize sanitize-threads fuzz differential arm-check wheels cross-check install-check
.PHONY: record bench routebench everydaybench accelbench advicebench sharingbench sweepbench searchbench tunebench scalebench budgetbench limitbench filebench tablebench microbench docs clean

demo: $(VENV)/built
	$(BIN)/python examples/letter.py

test: $(VENV)/with-test
	$(PYTEST) -m "not long"

test-long: $(VENV)/with-test
	$(PYTEST) -m long

# The first scikit-learn that numpy 2 supports, beside a numpy, scipy and pandas of its day.
test-oldest: $(VENV)/with-test $(VENV)/oldest
	PYTHONPATH=$(VENV)/oldest $(BIN)/pytest -q -n auto --maxprocesses 4 tests/estimators/test_estimator_checks.py

# These two need gcc's sanitizer libraries, and `fuzz` needs clang.
sanitize: $(VENV)/with-test $(VENV)/with-lint
	sh tests/sanitize.sh $(BIN)/python address $(ARGS)

sanitize-threads: $(VENV)/with-test $(VENV)/with-lint
	sh tests/sanitize.sh $(BIN)/python thread $(ARGS)

fuzz: $(VENV)/with-fuzz $(VENV)/with-lint
	sh tests/sanitize.sh $(BIN)/python fuzz $(ARGS)

differential: $(VENV)/with-test
	$(BIN)/python -m tests.differential 5000
	$(BIN)/python -m tests.odd_calls 10000
	$(BIN)/pytest -q -n auto --dist worksteal -m hypothesis --hypothesis-profile long --timeout 3600

# Debian's gcc-aarch64-linux-gnu and qemu-user provide these.
arm-check:
	mkdir -p build
	aarch64-linux-gnu-gcc $(C_WARNINGS) -O3 -ffp-contract=fast -static -Isrc/simd \
		tests/simd_check.c src/simd/*.c src/simd/builds/*.c -lm -o build/simd_check
	qemu-aarch64 build/simd_check

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH=$(BIN):$$PATH cython-lint $$(find src -name '*.pyx' -o -name '*.px[di]')
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest fastsvm._core --mypy-config-file pyproject.toml
	for file in tests/*.c src/simd/*.c src/simd/builds/*.c src/fastsvm/_core/*/*.h; do \
		$(CC) $(C_WARNINGS) -Isrc/simd -x c -c $$file -o /dev/null || exit 1; done

docs: $(VENV)/with-test
	$(BIN)/python -m docs.make_api
	$(BIN)/python -m docs.make_benchmarks
	for chart in speed_chart everyday_chart few_vectors; do $(BIN)/python examples/$$chart.py docs/figures; done

record: $(VENV)/with-peers
	$(BIN)/python -m bench.record $(ARGS)

routebench: $(VENV)/with-bench
	$(BIN)/python -m bench.routes $(ARGS)

bench: $(VENV)/with-peers
	$(BIN)/python -m bench.race $(ARGS)

everydaybench: $(VENV)/with-bench
	$(BIN)/python -m bench.everyday $(ARGS)

sweepbench: $(VENV)/with-bench
	$(BIN)/python -m bench.sweep $(ARGS)

accelbench: $(VENV)/with-bench
	$(BIN)/python -m bench.accel

advicebench: $(VENV)/with-bench
	$(BIN)/python -m bench.advice $(ARGS)

sharingbench: $(VENV)/with-bench
	$(BIN)/python -m bench.sharing $(ARGS)

searchbench: $(VENV)/with-peers
	$(BIN)/python -m bench.search $(ARGS)

tunebench: $(VENV)/with-bench
	$(BIN)/python -m bench.tuning $(ARGS)

scalebench: $(VENV)/with-bench
	$(BIN)/python -m bench.scale $(ARGS)

budgetbench: $(VENV)/with-bench
	$(BIN)/python -m bench.budget $(ARGS)

limitbench: $(VENV)/with-bench
	$(BIN)/python -m bench.limits $(ARGS)

filebench: $(VENV)/with-bench
	$(BIN)/python -m bench.files

tablebench: $(VENV)/with-bench
	$(BIN)/python -m bench.tables $(ARGS)

microbench: $(VENV)/with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest -q bench --benchmark-columns=min,median,rounds

# An sdist, and from it a wheel for this Python. Zig's clang brings the headers and symbols of an old glibc.
wheels: $(VENV)/with-wheels
	rm -rf build/wheels dist
	CC="$(ZIG)" LDSHARED="$(ZIG) -shared -s" $(BIN)/python -m build --outdir build/wheels
	PATH=$(BIN):$$PATH auditwheel repair --plat manylinux_2_17_$(MACHINE) --wheel-dir dist build/wheels/*.whl
	mv build/wheels/*.tar.gz dist

cross-check: $(VENV)/with-wheels
	bash tests/cross_check.sh $(abspath $(BIN)/python)

install-check: wheels
	PYTHON=$(PYTHON) sh tests/install_check.sh

clean:
	rm -rf $(VENV) build dist *.egg-info fastsvm/_core/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/built: $(NATIVE) | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/with-peers: $(VENV)/with-bench
	for peer in scikit-learn-intelex snapml liblinear-official rehline; do \
		$(BIN)/pip install -q $$peer || echo "$$peer does not install here, so it is skipped."; done
	touch $@

$(VENV)/oldest: | $(BIN)/python
	$(BIN)/pip install -q --target $@.partial --upgrade scikit-learn==1.4.2 'numpy==2.0.*' 'scipy==1.13.*' 'pandas==2.2.*'
	mv $@.partial $@

# Installs one extra's packages without compiling again.
$(VENV)/with-%: $(VENV)/built
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))\
	['project']['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(BIN)/pip install -q -r $@.txt
	touch $@
