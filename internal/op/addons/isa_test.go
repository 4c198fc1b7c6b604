//go:build slow

package addons_test

import (
	"testing"

	"github.com/opbridge-go/opbridge/internal/op/isatest"
)

func TestLowerInstructionSets(t *testing.T) { isatest.Rerun(t) }
