# The targets for the C++ and CUDA kernels. The Makefile includes this file.

.PHONY: kernel-tests sanitize sweep constants lint-cc arm64 bazel cuda cuda-check bench plot

WARNINGS = -Wall -Wextra -Werror
ASAN = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

# The Go tests that `make sanitize` runs against an instrumented library.
SANITIZED_TESTS ?= ./tests/library ./ops

# $(call kernel_tests,NAME,MAKE ARGUMENTS) builds build/kernel-tests/NAME/kernel_tests.
kernel_tests = $(MAKE) -s -j$$(nproc) -f cops/tests/Makefile OUT=build/kernel-tests/$(1) $(2)

# $(call test_library,PATH) runs the library's tests on another build of it.
test_library = $(WITH_TF) env OPBRIDGE_TEST_LIBRARY="$(CURDIR)/$(1)" go test -count=1 $(TESTFLAGS)

kernel-tests: ## Test the kernels' maths and threads, on every instruction set that the CPU has
	$(call kernel_tests,plain)
	build/kernel-tests/plain/kernel_tests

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
	$(call test_library,build/asan/libopbridge_ops.so) -skip TestFile -exec \
		"env ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 LD_PRELOAD=$$(g++ -print-file-name=libasan.so)" \
		$(SANITIZED_TESTS)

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

arm64: opbridge ## Check that the command and the kernels compile for arm64
	GOARCH=arm64 CGO_ENABLED=0 go build -o build/arm64/opbridge ./cmd/opbridge
	tools=$$(scripts/tool.sh gxx_impl_linux-aarch64=14.3.0) && \
		CXX="$$tools/bin/aarch64-conda-linux-gnu-g++ $(WARNINGS)" ./opbridge build --out build/arm64

bazel: opbridge ## Build the library with Bazel, and test the result
	scripts/bazel.sh build $(WARNINGS:%=--copt=%) //...
	$(call test_library,build/bazel-bin/cops/libopbridge_ops.so) ./tests/library

WITH_NVCC = toolkit=$$(scripts/tool.sh cuda-nvcc=12.9.86 cuda-cudart-static=12.9) && export NVCC="$$toolkit/bin/nvcc"

# $(call cuda_test,RUNTIME,FOLDER,TEST) runs a test of tests/cuda on the libraries in a folder.
cuda_test = scripts/with-tf.sh $(1) env OPBRIDGE_LIBRARY_PATH="$(CURDIR)/$(2)" go test -count=1 ./tests/cuda -run $(3)

# Only the command's build is for every GPU; one is enough to check the others.
cuda: build ## Build the CUDA kernels and check that they load; needs no GPU
	$(WITH_NVCC) && scripts/with-tf.sh default ./opbridge build --out build/cuda --cuda
	$(call cuda_test,default,build/cuda,OwnRuntime)
	$(call cuda_test,2.19.1,build/cuda,OtherRuntime)
	$(WITH_NVCC) && OPBRIDGE_TF=$$(scripts/runtime.sh default) \
		scripts/bazel.sh build --define=CUDA_ARCH=sm_80 //cops:cuda //cops:libopbridge_ops.so
	$(call cuda_test,default,build/bazel-bin/cops,OwnRuntime)
	$(WITH_NVCC) && $(call kernel_tests,cuda,CUDA_ARCH=sm_80 build/kernel-tests/cuda/cuda_check)

cuda-check: ## On a GPU, check the CUDA kernels against the reference and time them beside a copy
	{ test -n "$$NVCC" || { $(WITH_NVCC); }; } && $(call kernel_tests,gpu,build/kernel-tests/gpu/cuda_check)
	build/kernel-tests/gpu/cuda_check

bench: build ## Time the ops against stock ops, XLA and Addons: make bench [CASES=regexp] [TF=2.22.0]
	@scripts/bench.sh $(or $(TF),2.19.1) -run '$(CASES)'

plot: ## Draw docs/performance.svg from the table in docs/performance.md
	python=$$(scripts/python.sh plot) && "$$python" scripts/plot.py
