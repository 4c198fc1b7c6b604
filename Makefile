# `make demo` and `make test` need Go, a C++ compiler and Python with pip. They keep
# what they download in the user's cache. `make help` lists the targets.

# The runtime, named as in scripts/runtime.sh; `make matrix` takes several.
TF ?=
# More flags for `go test`, such as -v or -run.
TESTFLAGS ?=

WITH_TF = scripts/with-tf.sh $(or $(TF),default)
GO_TEST = $(WITH_TF) go test -count=1 -timeout 30m $(TESTFLAGS)

# These have targets of their own, since they fetch more or take long.
OWN_TARGET = tests/(wheels|packages|bench|cuda|soak|deploy|released|linked|emulated)
# These never touch a runtime, so the matrix leaves them out.
NO_RUNTIME = cops|cmd/opbridge/internal|internal/(calls|sys|plan|prepare|model|tf/(jsonscan|opdef|serving[a-z]+|tensorfile|tfpb|xlamodule)|op/(addons|text)/[a-z]+)|inference|serving|tests/manual
# The tests that hold each op to a formula, natively and on the fallback.
FORMULA_TESTS = Match|Shrinks|Tanh|Lisht|Gelu|Mish
# The tests that take a whole model through each feature.
MODEL_TESTS = InBothModes|VerdictIsTrueBothWays|TextOpsComeWithPrepare|GivesStockResults
# These take longest under the race detector, and few of their tests start a goroutine.
SLOW_TO_RACE = tests$$|tests/(library|manual)|cmd/opbridge/internal/install|internal/op/(addons|fused)$$
RACING_TESTS = Concurrent|Thread|ShareOneCopy|ContextEnds|InBothModes|TextOpsComeWithPrepare
packages = $(shell go list -e ./... | grep -Ev '/($(1))(/|$$)')

# `make test` draws 100 cases for each property. The targets that repeat it draw fewer.
race race-short matrix sanitize: export RAPID_CHECKS ?= 25
matrix-short: export RAPID_CHECKS ?= 10

.DEFAULT_GOAL := build
.PHONY: help build opbridge library demo test race race-short matrix matrix-short wheels packages packages-short generate check-generated
.PHONY: manual released bench-start bench-load bench-serve bench-forests other-systems fuzz dist deploy soak soak-short lint lint-go lint-python lint-shell clean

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

test: build ## Run the Go tests on one runtime: make test [TF=2.15.0]
	$(GO_TEST) $(call packages,$(OWN_TARGET))

# The tests of peak memory would measure the detector's shadow memory. Those named _Once run in `make test` alone.
race: build ## Run them under the race detector
	$(GO_TEST) -race -skip '(Memory|_Once)$$' $(call packages,$(OWN_TARGET))

race-short: build ## The part of that which runs anything concurrently
	$(GO_TEST) -race -skip '(Memory|_Once)$$' $(call packages,$(OWN_TARGET)|$(SLOW_TO_RACE))
	$(GO_TEST) -race -run '$(RACING_TESTS)' ./tests ./cmd/opbridge/internal/install ./internal/op/addons ./internal/op/fused

matrix: build ## Run the Go tests on every tested runtime, or on others: make matrix [TF="2.20.0 tf-nightly"]
	scripts/matrix.sh "$(call packages,$(OWN_TARGET)|$(NO_RUNTIME))" $(TF)

matrix-short: build ## The ops' and models' tests on every tested runtime, and each other test on one of them
	EVERYWHERE='$(FORMULA_TESTS)|$(MODEL_TESTS)' scripts/matrix.sh "$(call packages,$(OWN_TARGET)|$(NO_RUNTIME))"

wheels: build ## Test against real wheels of tensorflow-text, Addons and decision forests, and against Python
	$(GO_TEST) ./tests/wheels/...

released: build ## Hold the API, and what users have stored, to the last release
	scripts/apidiff.sh
	$(GO_TEST) ./tests/released

bench-start: build ## Time a service's start against the last release's, and the check of a 2 GB checkpoint
	$(GO_TEST) -run '^$$' -bench Start -benchtime 11x ./tests/released
	$(GO_TEST) -run '^$$' -bench Verify -benchtime 3x ./internal/tf/checkpoint

bench-load: build ## Measure overload, batching, warm-up and rollouts, and time calls against the last release's
	$(GO_TEST) -run '^$$' -bench 'Overload|Neighbour|Batching' -benchtime 5x ./tests/load
	$(GO_TEST) -run '^$$' -bench FirstCall -benchtime 3x ./tests/examples
	$(GO_TEST) -run '^$$' -bench Rollouts -benchtime 1x ./tests/load
	$(GO_TEST) -run '^$$' -bench Calls -benchtime 60x ./tests/released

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

packages-short: build ## The part of that which downloads only one TensorFlow
	$(GO_TEST) -skip 'TestEachExport|TestOneRuntimeForAll' ./tests/packages

# A count, since Go's fuzzer now and then reports the end of its time as a failure.
FUZZTIME ?= 50000x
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
	$(GO_TEST) -v -timeout 2h -run 'TestSoak/.*/default' ./tests/soak

soak-short: build ## A fiftieth of that, also with one thread, and under the race detector
	$(GO_TEST) -short ./tests/soak
	$(GO_TEST) -short -race -run 'TestSoak/.*/default' ./tests/soak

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
