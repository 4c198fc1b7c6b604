package capi

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlySettingsThatTakeEffectRule(t *testing.T) {
	for _, c := range []struct {
		name, value  string
		pooled, want bool
	}{
		{"TF_CPU_ALLOCATOR_USE_BFC", "True", false, true},
		{"TF_CPU_ALLOCATOR_USE_BFC", "1", true, true},
		{"TF_CPU_ALLOCATOR_USE_BFC", "false", false, false},
		{"TF_CPU_BFC_MEM_LIMIT_IN_MB", "512", false, false},
		{"TF_MKL_ALLOC_MAX_BYTES", "1000000", true, true},
		{"TF_MKL_ALLOC_MAX_BYTES", "1000000", false, false},
	} {
		getenv := func(name string) string { return map[string]string{c.name: c.value}[name] }
		assert.Equal(t, c.want, userRules(getenv, c.pooled), "%+v", c)
	}
}

func TestDeallocateSlot(t *testing.T) {
	const pure = 9
	for want, base := range map[int][]uintptr{5: {0, 0, pure, pure, 1, pure, 2}, 7: {0, 0, pure, pure, 1, 2, 3, pure}} {
		slot, ok := deallocateSlot(base)
		assert.True(t, ok)
		assert.Equal(t, want, slot)
	}
	for _, unknown := range [][]uintptr{{0, 0, pure, 1, pure, pure}, {0, 0, pure, pure, 1, 2}} {
		_, ok := deallocateSlot(unknown)
		assert.False(t, ok)
	}
}

func TestRefusalsAreToldFromOtherErrors(t *testing.T) {
	const tensor = "OOM when allocating tensor with shape[3,4] and type float on /job:localhost/replica:0/task:0/device:"
	for e, want := range map[Error]string{
		{ResourceExhausted, tensor + "CPU:0 by allocator cpu\n\t [[{{node a/Fill}}]]\nHint: ..."}:         "a float tensor of shape [3,4] in node a/Fill",
		{ResourceExhausted, tensor + "GPU:0 by allocator GPU_0_bfc"}:                                      "",
		{ResourceExhausted, "Out of memory while trying to allocate 1.50GiB with allocator cpu"}:          "1.50GiB",
		{aborted, "Operation received an exception:Status: 1, message: Out of memory allocating 7 bytes"}: "7 bytes",
		{aborted, "Operation received an exception:Status: 2, message: could not create a primitive"}:     "",
		{InvalidArgument, "Cannot parse tensor from proto: dtype: DT_FLOAT"}:                              "a constant",
		{InvalidArgument, "assertion failed: [" + tensor + "CPU:0]"}:                                      "",
	} {
		what, ok := refused(&e)
		assert.Equal(t, want, what)
		assert.Equal(t, want != "", ok)
	}
}
