package capi

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/opbridge-go/opbridge/internal/sys/linker"
)

func TestOnlyACachesCapacityIsSet(t *testing.T) {
	const one, address = 0x3f800000, 0x7f0000001000
	cache := []uint64{1024, address, 13, address, 5, one, 13, 0, address, address, 5}
	for name, c := range map[string]struct {
		changes map[int]uint64
		named   int
		set     bool
	}{
		"a cache":                       {nil, -1, true},
		"one that was limited before":   {map[int]uint64{0: 64}, -1, true},
		"another layout, by its name":   {map[int]uint64{5: address}, 0, true},
		"another layout, with no name":  {map[int]uint64{5: address}, -1, false},
		"a name that is not in use yet": {map[int]uint64{0: 0}, 0, false},
		"a name with no capacity first": {map[int]uint64{0: address}, 0, false},
		"a list of another size":        {map[int]uint64{10: 4}, -1, false},
		"nothing in either":             {map[int]uint64{4: 0, 10: 0}, -1, false},
	} {
		locals := slices.Clone(cache)
		for i, word := range c.changes {
			locals[i] = word
		}
		want := slices.Clone(locals)
		if c.set {
			want[0] = 200
		}
		wantLowered := want[0] < locals[0]
		assert.Equal(t, wantLowered, setCapacities(locals, c.named, 200), name)
		assert.Equal(t, want, locals, name)
	}
	assert.False(t, looksLikeCache(cache[:10]), "cut short")
}

func TestTheSharedCacheIsLimitedOnlyInLittleRoom(t *testing.T) {
	const name = "ONEDNN_PRIMITIVE_CACHE_CAPACITY"
	var getenv func(string) string
	bindFunction(&getenv, linker.Global.Symbol("getenv"))
	for _, c := range []struct {
		mib                 int64
		before, older, want string
	}{
		{100, "", "", "320"}, {0, "", "", "16"}, {320, "", "", ""}, {100, "7", "", "7"}, {100, "", "7", ""},
	} {
		t.Setenv(name, c.before)
		t.Setenv("DNNL_PRIMITIVE_CACHE_CAPACITY", c.older)
		limitSharedCache(c.mib << 20)
		assert.Equal(t, c.want, getenv(name), "%+v", c)
		assert.Equal(t, c.before, os.Getenv(name), "a child process would inherit it")
	}
}
