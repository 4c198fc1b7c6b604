//go:build release

package optimize

import (
	"testing"
)

func TestOptimizeWorksPast2GB(t *testing.T) {
	const width, layers = 4096, 33
	requireRotated(t, optimize(t, rotations(t, width, layers, "serve")), width, layers)
}
