package harness

import (
	"bytes"
	"encoding/json"
	"log"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
)

// WithOurs puts the built library on the path.
func WithOurs(t *testing.T) loader.Option {
	return loader.WithLibraryPath(filepath.Dir(Library(t)))
}

// MustRegister requires loader.RegisterAll to succeed.
func MustRegister(t *testing.T, opts ...loader.Option) *loader.Report {
	t.Helper()
	report, err := loader.RegisterAll(opts...)
	require.NoError(t, err)
	return report
}

// MustLoad requires loader.Load to succeed.
func MustLoad(t *testing.T, path string, opts ...loader.Option) *loader.Report {
	t.Helper()
	report, err := loader.Load(t.Context(), path, opts...)
	require.NoError(t, err)
	return report
}

// Codes returns a report's warning codes, less the one that `make matrix` on a nightly adds to all.
func Codes(report *loader.Report) (all []abi.Code) {
	for _, warning := range report.Warnings {
		if warning.Code != abi.UntestedRuntime {
			all = append(all, warning.Code)
		}
	}
	return all
}

// Provider returns what serves an op, which must be in the report with a reason.
func Provider(t *testing.T, report *loader.Report, name string) loader.Provider {
	t.Helper()
	entry, ok := report.Op(name)
	require.True(t, ok, "%s is not in the report", name)
	require.NotEmpty(t, entry.Reason)
	return entry.Provider
}

// CaptureLog takes over slog's default logger until the test ends, and returns a function that gives the records so far.
func CaptureLog(t *testing.T) func() []map[string]any {
	logger, writer, flags := slog.Default(), log.Writer(), log.Flags()
	t.Cleanup(func() {
		// SetDefault redirects package log too, and does not undo that.
		slog.SetDefault(logger)
		log.SetOutput(writer)
		log.SetFlags(flags)
	})
	var text bytes.Buffer
	slog.SetDefault(slog.New(slog.NewJSONHandler(&text, &slog.HandlerOptions{Level: slog.LevelDebug})))
	return func() (records []map[string]any) {
		for line := range strings.Lines(text.String()) {
			var record map[string]any
			require.NoError(t, json.Unmarshal([]byte(line), &record))
			if record["code"] != string(abi.UntestedRuntime) {
				records = append(records, record)
			}
		}
		return records
	}
}
