# Builds the kernels' tests into $(OUT), with the library's own flags plus $(EXTRA).
# Run it from the repository's root, as the targets in cops/cops.mk do.

OUT ?= build/kernel-tests/plain

flags = $(shell python3 -c 'exec(open("cops/src/flags.bzl").read()); print(*$(1))')
COMPILE := $(call flags,FLAGS["compile"]) -Wall -Wextra -Werror -g -MMD -MP -Icops/src $(EXTRA)
ISAS := baseline $(if $(filter x86_64%,$(shell $(CXX) -dumpmachine)),avx2 avx512)

SOURCES := $(filter-out %/manifest.cc %/variant.cc,$(wildcard cops/tests/*.cc cops/src/base/*.cc))
OBJECTS := $(SOURCES:%.cc=$(OUT)/%.o) $(ISAS:%=$(OUT)/variant-%.o)

$(OUT)/kernel_tests: $(OBJECTS)
	$(CXX) $(EXTRA) -pthread -o $@ $^

$(ISAS:%=$(OUT)/variant-%.o): $(OUT)/variant-%.o: cops/tests/variant.cc cops/src/flags.bzl
	@mkdir -p $(@D)
	$(CXX) $(COMPILE) $(call flags,[f for v in FLAGS["amd64"] if v["name"] == "$*" for f in v["flags"]]) -c -o $@ $<

$(OUT)/%.o: %.cc cops/src/flags.bzl
	@mkdir -p $(@D)
	$(CXX) $(COMPILE) -c -o $@ $<

CUDA_ARCH ?= native

$(OUT)/cuda_check: cops/tests/cuda_check.cu $(wildcard cops/tests/*.h cops/src/cuda/* cops/src/math/*)
	@mkdir -p $(@D)
	"$(NVCC)" -ccbin $(CXX) -arch=$(CUDA_ARCH) $(call flags,FLAGS["cuda"]) -Werror=all-warnings \
		-Icops/src -o $@ $< cops/src/cuda/launch.cu

-include $(OBJECTS:.o=.d)
