# Each target first installs the Debian packages that it needs and does not find.

.PHONY: build wheel test-packages demo test test-full docs lint
.NOTPARALLEL:

build:
	@cmake/install-packages.sh build
	@cmake/install-python-packages.sh python/requirements-build.txt
	cmake --preset release --log-level=WARNING
	cmake --build build

demo: build
	examples/demo.sh build/bin

wheel:
	@cmake/install-packages.sh build
	@cmake/install-python-packages.sh python/requirements-wheel.txt
	cmake/build-wheel.sh .venv/bin/python dist -Cbuild-dir=build-wheel

test-packages: build
	@cmake/install-python-packages.sh python/requirements-test.txt

test: test-packages
	cmake --build build --target check-tileweld

test-full: test-packages wheel
	@cmake/install-python-packages.sh python/requirements-slow-tests.txt
	@cmake/install-python-packages.sh python/requirements-mindspore.txt .venv-mindspore
	@cmake/install-packages.sh slow-tests
	cmake --build build --target check-tileweld-full
	cmake --preset sanitize --log-level=WARNING
	cmake --build --preset check-sanitize

docs:
	@cmake/install-packages.sh build
	cmake/generate-docs.sh

lint: test-packages
	.ci/lint
