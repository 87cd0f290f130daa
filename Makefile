# Everything is built into a virtual environment in .venv, which these targets make as needed.
PYTHON ?= python3
VENV ?= .venv
# For example: make test CMAKE_FLAGS=-DRUSHLIGHT_WERROR=ON
CMAKE_FLAGS ?=

python := $(VENV)/bin/python
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test build lint clean

demo: build
	$(python) -m rushlight examples/cartpole.py

test: build $(VENV)/has-test-tools
	$(python) -m pytest

# Incremental. Python files are used from src/ as they are.
build: $(VENV)/has-build-tools
	cmake -S . -B build/make -G Ninja -DCMAKE_BUILD_TYPE=Release -DRUSHLIGHT_IN_PLACE=ON \
	  -DPython_EXECUTABLE=$(abspath $(python)) $(CMAKE_FLAGS) --log-level=WARNING
	cmake --build build/make

lint: $(VENV)/has-lint-tools
	ruff check .
	ruff format --check .
	git ls-files '*.h' '*.cpp' | xargs clang-format --dry-run -Werror
	mypy

clean:
	rm -rf build src/rushlight/*.so src/rushlight/include

$(VENV)/has-build-tools:
	$(PYTHON) -m venv $(VENV)
	$(python) -m pip install --quiet cmake ninja 'numpy>=2.0'
	site=$$($(python) -c 'import sysconfig; print(sysconfig.get_path("purelib"))') && \
	  echo "$(CURDIR)/src" | cat - src/rushlight_alias.pth > "$$site/rushlight_alias.pth"
	touch $@

$(VENV)/has-test-tools: $(VENV)/has-build-tools
	$(python) -m pip install --quiet pytest hypothesis mpmath scipy
	touch $@

$(VENV)/has-lint-tools: $(VENV)/has-build-tools
	$(python) -m pip install --quiet ruff==0.17.8 mypy==2.5.0 clang-format==23.1.5
	touch $@
