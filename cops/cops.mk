# The targets for the C++ and CUDA kernels. The Makefile includes this file.

.PHONY: kernel-tests sanitize sweep constants lint-cc linked arm64 bazel cuda cuda-check bench bench-linked bench-calls bench-text plot

WARNINGS = -Wall -Wextra -Werror
ASAN = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

# The op families that have native kernels.
OP_TESTS = ./internal/op/addons ./internal/op/fused ./internal/op/forest
# This makes their tests leave out the compositions, which are the same whichever build of the kernels is tested.
NATIVE_ONLY = OPBRIDGE_TEST_NATIVE_ONLY=1

# Those of cops/tests whose results depend on the compiler and the instruction set.
ACCURACY_TESTS = Float16IsAccurateEverywhere Float32IsAccurate Float64IsAccurate LargeMagnitudesGiveTheLimits \
	EveryTailLengthAndOffsetAgrees HalvesConvertExactlyAndRoundToEven

# $(call kernel_tests,NAME,MAKE ARGUMENTS) builds build/kernel-tests/NAME/kernel_tests.
kernel_tests = $(MAKE) -s -j$$(nproc) -f cops/tests/Makefile OUT=build/kernel-tests/$(1) $(2)

# $(call test_library,PATH) runs the library's tests on another build of it.
test_library = $(WITH_TF) env OPBRIDGE_TEST_LIBRARY="$(CURDIR)/$(1)" go test -count=1 -timeout 30m $(TESTFLAGS)

kernel-tests: ## Test the kernels' maths and threads, on every instruction set that the CPU has
	$(call kernel_tests,plain,build/kernel-tests/plain/kernel_tests build/kernel-tests/plain/linked_tests)
	build/kernel-tests/plain/kernel_tests
	build/kernel-tests/plain/linked_tests $(ACCURACY_TESTS)

sweep: ## Check the activations on all 2^32 float32 inputs (about 20 minutes of CPU)
	$(call kernel_tests,plain)
	build/kernel-tests/plain/kernel_tests --all Float16IsAccurateEverywhere Float32IsAccurate Float64IsAccurate

# TensorFlow is not instrumented, so ThreadSanitizer runs without it, and leaks are not looked for
# with it. Older ThreadSanitizers cannot cope with recent kernels' address randomisation.
sanitize: opbridge ## Run the kernels' tests under ASan, UBSan and TSan
	$(call kernel_tests,asan,EXTRA="-O1 $(ASAN)")
	build/kernel-tests/asan/kernel_tests
	$(call kernel_tests,tsan,EXTRA="-O1 -fsanitize=thread")
	setarch -R build/kernel-tests/tsan/kernel_tests
	CXX="g++ -g1 $(ASAN)" ./opbridge build --out build/asan
	$(call test_library,build/asan/libopbridge_ops.so) -short -tags slow,sanitized -exec \
		"env $(NATIVE_ONLY) ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 LD_PRELOAD=$$(g++ -print-file-name=libasan.so)" \
		./tests/library $(OP_TESTS)

constants: ## Derive the polynomials in cops/src/math/constants.h again
	@mkdir -p build
	python=$$(scripts/python.sh constants) && "$$python" scripts/constants.py >build/constants.h
	mv build/constants.h cops/src/math/constants.h

# GCC's warnings are checked by the arm64 build and the tests' own.
lint-cc: opbridge
	python=$$(scripts/python.sh constants) && "$$python" scripts/constants.py | diff - cops/src/math/constants.h
	tools=$$(scripts/tool.sh clang-format=19.1.7 clangxx=19.1.7) && \
		git ls-files -z '*.h' '*.cc' '*.cu' | xargs -0 "$$tools/bin/clang-format" --dry-run --Werror && \
		CXX="$$tools/bin/clang++ $(WARNINGS)" ./opbridge build --out build/clang
	$(call test_library,build/clang/libopbridge_ops.so) ./tests/library

# $(call sample,CPU,TEST BINARY,LIBRARY) runs a family's tests on an emulated CPU, with five cases for each property.
# The binary must lack the tag "slow": those tests start children, which would not be emulated.
sample = $(NATIVE_ONLY) OPBRIDGE_TEST_LIBRARY="$(CURDIR)/$(3)" scripts/emulate.sh $(1) $(2) -test.short -rapid.checks 25

# The ops' tests require the kernels to come from OPBRIDGE_TEST_LIBRARY's folder, which here holds no library.
linked: build ## Test the kernels as cops/linked compiles them, also without AVX, and `opbridge bundle`
	$(GO_TEST) ./tests/linked
	$(WITH_TF) go test -c -vet=off -tags linked -o build/linked/ $(OP_TESTS)
	for test in build/linked/*.test; do \
		for isa in '' avx2 baseline; do \
			$(WITH_TF) env $(NATIVE_ONLY) OPBRIDGE_ISA=$$isa OPBRIDGE_TEST_LIBRARY="$(CURDIR)/$$test" $$test -test.short || exit; \
		done; \
		$(call sample,no-avx,$$test,$$test) || exit; \
	done

arm64: opbridge ## Test a sample of every op family, and the NEON kernels' accuracy, on an emulated arm64
	GOARCH=arm64 CGO_ENABLED=0 go build -o build/arm64/opbridge ./cmd/opbridge
	GOARCH=arm64 CGO_ENABLED=0 go test -c -vet=off -o build/arm64/ $(OP_TESTS) ./tests/emulated
	cxx=$$(scripts/arm64-cxx.sh) && \
		CXX="$$cxx $(WARNINGS)" ./opbridge build --out build/arm64 && $(call kernel_tests,arm64,CXX="$$cxx")
	scripts/emulate.sh arm64 build/kernel-tests/arm64/kernel_tests $(ACCURACY_TESTS)
	$(call sample,arm64,build/arm64/addons.test,build/arm64/libopbridge_ops.so)
	$(call sample,arm64,build/arm64/fused.test,build/arm64/libopbridge_ops.so)
	$(call sample,arm64,build/arm64/forest.test,build/arm64/libopbridge_ops.so)
	OPBRIDGE_TEST_CLI="$(CURDIR)/opbridge" OPBRIDGE_TEST_LIBRARY="$(CURDIR)/build/arm64/libopbridge_ops.so" \
		scripts/emulate.sh arm64 build/arm64/emulated.test

bazel: opbridge ## Build the library with Bazel, and test the result
	scripts/bazel.sh build $(WARNINGS:%=--copt=%) //...
	$(call test_library,build/bazel-bin/cops/libopbridge_ops.so) ./tests/library

WITH_NVCC = toolkit=$$(scripts/tool.sh cuda-nvcc=12.9.86 cuda-cudart-static=12.9) && export NVCC="$$toolkit/bin/nvcc"

# $(call cuda_test,RUNTIME,FOLDER,TEST) runs a test of tests/cuda on the libraries in a folder.
cuda_test = scripts/with-tf.sh $(1) env OPBRIDGE_LIBRARY_PATH="$(CURDIR)/$(2)" go test -count=1 ./tests/cuda -run $(3) $(MUST_RUN)

# Only the command's build is for every GPU; one is enough to check the others.
cuda: build ## Build the CUDA kernels and check that they load, and run their Compute methods on the CPU
	$(WITH_NVCC) && scripts/with-tf.sh default ./opbridge build --out build/cuda --cuda
	$(call cuda_test,default,build/cuda,OwnRuntime)
	$(call cuda_test,2.19.1,build/cuda,OtherRuntime)
	$(call cuda_test,default,build/cuda,Driver)
	scripts/with-tf.sh default $(call kernel_tests,cuda,build/kernel-tests/cuda/shim_on_cpu.so)
	OPBRIDGE_TEST_SHIM="$(CURDIR)/build/kernel-tests/cuda/shim_on_cpu.so" $(call cuda_test,default,build,Shim)
	$(WITH_NVCC) && OPBRIDGE_TF=$$(scripts/runtime.sh default) \
		scripts/bazel.sh build --define=CUDA_ARCH=sm_80 //cops:cuda //cops:libopbridge_ops.so
	$(call cuda_test,default,build/bazel-bin/cops,OwnRuntime)
	$(WITH_NVCC) && $(call kernel_tests,cuda,CUDA_ARCH=sm_80 build/kernel-tests/cuda/cuda_check)

cuda-check: ## On a GPU, check the CUDA kernels against the reference and time them beside a copy: make cuda-check [TESTFLAGS=--all]
	{ test -n "$$NVCC" || { $(WITH_NVCC); }; } && $(call kernel_tests,gpu,build/kernel-tests/gpu/cuda_check)
	build/kernel-tests/gpu/cuda_check $(TESTFLAGS)

bench: build ## Time whole models and single ops against the alternatives: make bench [CASES=regexp] [TF=2.19.1] [DATA=file.csv]
	@scripts/bench.sh $(or $(TF),default) -run '$(CASES)' -data '$(DATA)'

bench-linked: build ## Time the kernels of cops/linked against the library's: make bench-linked [CASES=regexp]
	$(WITH_TF) go build -tags linked -o build/linked/bench ./tests/bench
	$(WITH_TF) env TF_CPP_MIN_LOG_LEVEL=2 BENCH_LINKED=build/linked/bench go run ./tests/bench -run '$(CASES)'

bench-calls: build ## Time a call through package inference against graft's
	$(WITH_TF) go test -run '^$$' -bench Call ./tests/calls

bench-text: build ## Time the tokenizers against tensorflow-text's and Hugging Face's
	CGO_ENABLED=0 go run ./tests/wheels/text/speed

plot: ## Draw docs/performance.svg from docs/performance.csv
	python=$$(scripts/python.sh plot) && "$$python" scripts/plot.py
