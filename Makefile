# Everything is built into a virtual environment in .venv, which these targets make as needed.
# For another toolchain: make test PYTHON=python3.15 CXX=clang++ VENV=.venv-clang
PYTHON ?= python3
VENV ?= .venv
# For example: make test CMAKE_FLAGS=-DRUSHLIGHT_WERROR=ON
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600

python := $(VENV)/bin/python
export PATH := $(abspath $(VENV))/bin:$(PATH)

quick_tests := tests/core tests/cpp tests/fuzz tests/indexing tests/shaping tests/shortcuts \
  tests/views tests/nn/test_resampling.py tests/nn/test_convolution_forms.py tests/compile \
  tests/linalg/test_large_products.py \
  $(wildcard tests/robustness/test_meddling*) tests/robustness/test_sanitizers.py
thread_tests := tests/core/test_thread_counts.py tests/core/test_paths.py \
  tests/robustness/test_thread_pool.py tests/robustness/test_sanitizers.py
fuzz_targets := $(basename $(notdir $(wildcard tests/fuzz/targets/*.py)))

.PHONY: demo test build lint sanitize sanitize-quick fuzz packages test-aarch64 clean

demo: build
	$(python) -m rushlight examples/cartpole.py

test: build $(VENV)/has-test-tools
	$(python) -m pytest --numprocesses=auto --dist=loadfile

# Incremental. Python files are used from src/ as they are.
build: $(VENV)/has-build-tools
	cmake -S . -B build/in-place$(notdir $(VENV)) -G Ninja -DCMAKE_BUILD_TYPE=Release \
	  -DRUSHLIGHT_IN_PLACE=ON -DPython_EXECUTABLE=$(abspath $(python)) $(CMAKE_FLAGS) \
	  --log-level=WARNING
	cmake --build build/in-place$(notdir $(VENV))

lint: $(VENV)/has-lint-tools
	ruff check .
	ruff format --check .
	git ls-files '*.h' '*.cpp' | xargs clang-format --dry-run -Werror
	$(python) -m codegen.stubs
	mypy

sanitize: $(VENV)/has-test-tools
	tools/sanitizer address build $(CMAKE_FLAGS)
	tools/sanitizer address python -m pytest --numprocesses=auto --dist=loadfile
	tools/sanitizer thread build $(CMAKE_FLAGS)
	tools/sanitizer thread python -m pytest $(thread_tests)

sanitize-quick: $(VENV)/has-test-tools
	tools/sanitizer address build $(CMAKE_FLAGS)
	tools/sanitizer address python -m pytest --numprocesses=auto --dist=loadfile $(quick_tests)

# Only Clang gives atheris the coverage of C++.
fuzz: export CXX = clang++
fuzz: $(VENV)/has-test-tools
	$(python) -m pip install --quiet atheris
	tools/sanitizer address build $(CMAKE_FLAGS)
	export SANITIZER_RUNTIME=$$($(python) -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so; \
	for target in $(fuzz_targets); do \
	  tools/sanitizer address python tests/fuzz/run.py $$target --seconds $(FUZZ_SECONDS) || exit; \
	done

packages: $(VENV)/has-build-tools
	$(python) -m pip install --quiet build auditwheel patchelf
	tools/check_packages

test-aarch64: $(VENV)/has-build-tools
	tools/test_aarch64

clean:
	rm -rf build dist src/rushlight/*.so src/rushlight/*.pyi src/rushlight/include

$(VENV)/has-build-tools: Makefile
	$(PYTHON) -m venv $(VENV)
	$(python) -m pip install --quiet cmake ninja 'numpy>=2.0' 'packaging>=22'
	site=$$($(python) -c 'import sysconfig; print(sysconfig.get_path("purelib"))') && \
	  echo "$(CURDIR)/src" | cat - src/rushlight_alias.pth > "$$site/rushlight_alias.pth"
	touch $@

$(VENV)/has-test-tools: $(VENV)/has-build-tools
	$(python) -m pip install --quiet pytest pytest-xdist hypothesis mpmath scipy mypy==2.5.0 \
	  matplotlib 'tensorboard>=2.20'
	touch $@

$(VENV)/has-lint-tools: $(VENV)/has-test-tools
	$(python) -m pip install --quiet ruff==0.17.8 clang-format==23.1.5
	touch $@
