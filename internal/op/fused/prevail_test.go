package fused_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/fused"
)

func TestPrevail(t *testing.T) {
	require.True(t, fused.Prevail(map[string]int{fused.PackedDense: 3, "AddV2": 6, "Const": 100}))
	require.False(t, fused.Prevail(map[string]int{fused.PackedDense: 3, "AddV2": 7}))
	require.False(t, fused.Prevail(map[string]int{"Const": 1}))
}
