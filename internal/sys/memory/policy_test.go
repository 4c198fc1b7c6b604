package memory

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func container(leftMiB int64) reading {
	return reading{bounds{1024 * mib, leftMiB * mib, 8192 * mib}, (1024 - leftMiB) * mib}
}

func TestWhatFits(t *testing.T) {
	for name, c := range map[string]struct {
		reading
		bytes, spare int64
		fits         bool
	}{
		"most of what is left":                   {container(900), 836 * mib, 0, true},
		"the reserve too":                        {container(900), 837 * mib, 0, false},
		"half, with as much to spare":            {container(900), 450 * mib, 450 * mib, true},
		"more than half":                         {container(900), 451 * mib, 451 * mib, false},
		"a small block in a large one's reserve": {container(38), mib, 0, true},
		"a small block in the margin":            {container(32), 1024, 0, false},
		"past the limit already":                 {container(-5), 1024, 0, false},
		"a large machine's reserve is no larger": {reading{bounds{1 << 40, 1024 * mib, 1 << 40}, 0}, 512 * mib, 0, true},
	} {
		assert.Equal(t, c.fits, c.shortfall(c.bytes, c.spare) <= 0, name)
	}
}

func TestCreditShrinksWithTheRoom(t *testing.T) {
	for left, want := range map[int64]int64{900: 64 * mib, 96: 8 * mib, 32: 0, -5: 0} {
		assert.Equal(t, want, container(left).credit(), "with %d MiB left", left)
	}
}

func TestThePoolIsKeptFromTheLimits(t *testing.T) {
	assert.True(t, container(129).mayPool())
	assert.False(t, container(128).mayPool())
	for own := int64(0); own < 1024*mib; own += 8 * mib {
		r := reading{bounds{4096 * mib, 4096*mib - own, 1024 * mib}, own} // it has swap
		assert.Equal(t, own < 768*mib, r.mayPool())
		if r.mayPool() {
			assert.Less(t, own+r.poolProbe()+r.large(), r.machine)
		}
	}
}
