package main

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/xlamodule"
	"github.com/opbridge-go/opbridge/internal/tf/xlarelease"
)

func TestTheTableIsTrueOfThisRuntime(t *testing.T) {
	t.Chdir("../../..")
	t.Setenv("TF_CPP_MIN_LOG_LEVEL", "3")
	tf, err := capi.Open()
	require.NoError(t, err)
	version, err := abi.ParseVersion(tf.Version)
	require.NoError(t, err)
	if version.Minor < int(xlarelease.Oldest) {
		require.Nil(t, tf.OpDef(xlamodule.Op), "the table should cover TensorFlow %s", version)
		return
	}
	require.LessOrEqual(t, version.Minor, int(xlarelease.Newest), "raise xlarelease.Newest, and run this command")

	table, err := os.ReadFile(tablePath)
	require.NoError(t, err)
	var listed []string
	for line := range strings.Lines(string(table)) {
		words := strings.Fields(line)
		first, _ := strconv.Atoi(words[0])
		last, _ := strconv.Atoi(words[1])
		if first <= version.Minor && version.Minor <= last {
			listed = append(listed, strings.Join(words[2:], " "))
		}
	}
	measured, err := measure()
	require.NoError(t, err)
	require.Equal(t, measured, listed)
}
