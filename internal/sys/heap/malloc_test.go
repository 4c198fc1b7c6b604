package heap

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAUsersThresholdsAreNoticed(t *testing.T) {
	for _, c := range []struct {
		variable, value string
		want            bool
	}{
		{"GLIBC_TUNABLES", "", false},
		{"GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1", false},
		{"GLIBC_TUNABLES", "glibc.malloc.arena_max=1:glibc.malloc.trim_threshold=0", true},
		{"GLIBC_TUNABLES", "glibc.malloc.mmap_max=0", true},
		{"MALLOC_ARENA_MAX", "2", false},
		{"MALLOC_MMAP_THRESHOLD_", "65536", true},
		{"MALLOC_TOP_PAD_", "0", true},
	} {
		environment := map[string]string{c.variable: c.value}
		assert.Equal(t, c.want, userTunes(func(name string) string { return environment[name] }), "%+v", c)
	}
}
