# `make demo` and `make test` need Go, a C++ compiler and Python with pip. They keep
# what they download in the user's cache. `make help` lists the targets.

# The runtime, named as in scripts/runtime.sh; `make matrix` and `make conformance` take several.
TF ?=
# Build tags for `make test`.
TAGS ?=
# More flags for `go test`, such as -v or -run.
TESTFLAGS ?=

WITH_TF = scripts/with-tf.sh $(or $(TF),default)
GO_TEST = $(WITH_TF) go test -count=1 -timeout 30m $(TESTFLAGS)
# Put this after a `go test -run`, which would pass if a rename left it no test to run.
MUST_RUN = | awk '{ print } /^ok.*[0-9]s$$/ { passed = 1 } END { exit !passed }'

# $(call packages,FOLDERS) lists every package that is not in one of some folders.
packages = $(shell go list -e ./... | grep -Ev '/($(1))(/|$$)')
# These have targets of their own, since they fetch more or take long.
OWN_TARGET = tests/(wheels|packages|bench|cuda|soak|deploy|released|linked|emulated)
# These are the same on every runtime, so the matrix leaves them out.
ANY_RUNTIME = cops|cmd/opbridge/internal|internal/(calls|sys|plan|prepare|model|tf/(jsonscan|opdef|serving[a-z]+|tensorfile|tfpb|xlamodule)|op/(addons|text)/[a-z]+)|inference|serving|tests/(manual|structure|trial)
# Each op family's own tests, and whole models of each.
FAMILIES = $(addprefix ./,$(wildcard internal/op/*/)) ./tests/families
# The packages whose job is to share something between goroutines.
CONCURRENT = ./inference ./serving/... ./internal/calls/... ./internal/prepare ./internal/provide ./internal/model/store \
	./internal/sys/... ./tests/calls ./tests/stopping ./tests/traffic

# What CI leaves out. Most keep only one core busy, so two run at a time, the longest first.
RELEASE_CHECKS = wheels matrix test-long race arm64 linked sanitize cuda packages deploy conformance-old released fuzz soak-short

.DEFAULT_GOAL := build
.PHONY: help build opbridge library demo test test-long race race-concurrent matrix matrix-families conformance conformance-old
.PHONY: release-check wheels packages released manual deploy dist fuzz soak soak-short other-systems generate check-generated
.PHONY: bench-load bench-serve bench-forests lint lint-go lint-python lint-shell clean

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 18

build: opbridge library ## Build ./opbridge and build/libopbridge_ops.so

opbridge:
	CGO_ENABLED=0 go build -o $@ ./cmd/opbridge

# The build in the user's cache is kept while the sources stay the same, and is where
# ./opbridge and services look. The rename spares a process that has the old copy open.
library: opbridge
	@mkdir -p build
	built=$$(./opbridge build) && cp "$$built" build/new.$$$$ && mv build/new.$$$$ build/libopbridge_ops.so

# The setting only spares the output a notice that TensorFlow prints as it loads.
demo: build ## Run models without opbridge, natively and on the fallback, and two tokenizers
	TF_ENABLE_ONEDNN_OPTS=0 $(WITH_TF) go run ./examples/demo

# With -short, a test that draws its cases draws a fifth as many. Files of tests that are slow by nature have the tag "slow",
# which CI adds, and those that take gigabytes have the tag "release". Some tests mostly wait, so three packages run at once.
test: build ## Run the Go tests on one runtime: make test [TF=2.15.0] [TAGS=slow]
	$(GO_TEST) -p 3 -short -tags '$(TAGS)' $(call packages,$(OWN_TARGET))

test-long: build ## Run them with every tag, and all their cases
	$(GO_TEST) -tags slow,release $(call packages,$(OWN_TARGET))

race: build ## Run them under the race detector
	RAPID_CHECKS=25 $(GO_TEST) -short -race $(call packages,$(OWN_TARGET))

race-concurrent: build ## The same, for the packages that queue, batch, cancel and roll out
	$(GO_TEST) -short -race $(CONCURRENT)

matrix: build ## Run them on every other tested runtime, or on some: make matrix [TF="2.20.0 tf-nightly"]
	scripts/matrix.sh "$(call packages,$(OWN_TARGET)|$(ANY_RUNTIME))" $(TF)

matrix-families: build ## The same, for the tests of each op family
	scripts/matrix.sh "$(FAMILIES)" $(TF)

conformance: build ## Check the command against ../shared/conformance, if it is there: make conformance [TF="2.15.0 2.18.0"]
	scripts/conformance.sh $(or $(TF),default)

# The oldest runtime, and one that no vendor's package fits.
conformance-old: build
	scripts/conformance.sh conda:2.8.0 conda:2.19.1

# bazel and cuda write the same outputs, so they must not run together.
release-check: ## Run every check that CI leaves out, but for `make manual`
	$(MAKE) --keep-going --jobs=2 --output-sync=target $(RELEASE_CHECKS)
	$(MAKE) bazel

wheels: build ## Test against real wheels of tensorflow-text, Addons and decision forests, and against Python
	$(GO_TEST) ./tests/wheels/...

released: build ## Hold the API, and what users have stored, to the last release
	scripts/apidiff.sh
	$(GO_TEST) ./tests/released

bench-load: build ## Measure overload, batching, warm-up and rollouts, and the check of a 2 GB checkpoint
	$(GO_TEST) -run '^$$' -bench 'Overload|Neighbour|Batching' -benchtime 5x ./tests/load
	$(GO_TEST) -run '^$$' -bench FirstCall -benchtime 3x ./tests/examples
	$(GO_TEST) -run '^$$' -bench Rollouts -benchtime 1x ./tests/load
	$(GO_TEST) -run '^$$' -bench Verify -benchtime 3x ./internal/tf/checkpoint

bench-serve: build ## Time gRPC and REST against calls in one process, and measure a request's memory
	$(GO_TEST) -run '^$$' -bench Serve -benchtime 9x ./tests/load
	$(GO_TEST) -run '^$$' -bench RequestMemory -benchtime 1x ./tests/serve

bench-forests: build ## Time decision forests, and their loading, against ydf-tf's kernels
	scripts/with-tf.sh 2.21.0 go test -run '^$$' -bench Forests -benchtime 21x -timeout 30m ./tests/wheels/forests

manual: ## Run the commands of the README and the guides, in a fresh clone with an empty cache
	scripts/run-manual.sh

# ops/tfop needs the binding, and so a C compiler for the target.
other-systems: ## Check that the public packages and the command compile for macOS and Windows
	for target in darwin/arm64 windows/amd64; do \
		GOOS=$${target%/*} GOARCH=$${target#*/} CGO_ENABLED=0 go build ./abi ./cops/... ./inference ./loader ./ops ./savedmodel ./serving/... ./cmd/... || exit; \
	done

packages: build ## From empty caches, install for and run real exports of forests, ScaNN, Recommenders Addons and tensorflow-io
	$(GO_TEST) ./tests/packages

# A count, since Go's fuzzer now and then reports the end of its time as a failure.
FUZZTIME ?= 20000x
fuzz: ## Run each fuzz target for a while: make fuzz [FUZZTIME=10m]
	grep -rEo --include='*_test.go' '^func Fuzz\w+' . | while IFS=': ' read -r file _ target; do \
		$(WITH_TF) go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 50x \
			"$$(dirname "$$file")" || exit; \
	done

dist: ## Pack the command and the kernel library into dist/, with checksums
	scripts/dist.sh

deploy: build dist ## Test the three ways to install, TensorFlow's distributed runtime, and Python
	$(GO_TEST) ./tests/deploy

soak: build ## Make a million op calls and load 1,000 models in each mode, and print the figures
	$(GO_TEST) -v -timeout 2h -run 'TestSoak/.*/default' ./tests/soak $(MUST_RUN)

soak-short: build ## A fiftieth of that, also with one thread, and under the race detector
	$(GO_TEST) -short ./tests/soak
	$(GO_TEST) -short -race -run 'TestSoak/.*/default' ./tests/soak $(MUST_RUN)

generate: ## Rewrite the generated sources
	$(WITH_TF) go generate ./...

tree_digest = git ls-files -z --cached --others --exclude-standard | xargs -0 sha256sum 2>&1 | sha256sum
check-generated: ## Fail if the generated sources or go.mod are out of date
	go mod tidy -diff
	@before=$$($(tree_digest)) && $(MAKE) generate && test "$$before" = "$$($(tree_digest))" || \
		{ git status --short; echo "'make generate' failed or changed files"; exit 1; }

lint: lint-go lint-python lint-shell lint-cc ## Run the linters and type checks

# Each checkout has its own cache. A shared one replays findings under another checkout's paths,
# where the linter looks for the nolint comments, and fails once that checkout is gone.
lint-go: export GOLANGCI_LINT_CACHE = $(CURDIR)/build/lint-cache
lint-go:
	tools=$$(scripts/tool.sh golangci-lint=2.12.2) && $(WITH_TF) "$$tools/bin/golangci-lint" run

lint-python:
	python=$$(scripts/python.sh lint) && "$$python" -m ruff check && "$$python" -m ruff format --check && \
		git ls-files -z '*.py' ':!*_test.py' | xargs -0r "$$python" -m mypy

lint-shell:
	tools=$$(scripts/tool.sh shellcheck=0.11.0) && \
		git ls-files -z '*.sh' .ci/run | xargs -0 "$$tools/bin/shellcheck" --external-sources

clean: ## Remove what was built here; the cache stays
	rm -rf build dist opbridge

include cops/cops.mk
