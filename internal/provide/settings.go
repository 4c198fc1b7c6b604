package provide

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opbridge-go/opbridge/internal/plan"
)

// Settings is what the public options set.
type Settings struct {
	Mode   string
	Policy plan.Policy
	Logger *slog.Logger

	Force                  bool
	LibraryPath, Libraries []string
	Threads                *int
	TrialCommand           string
	TrialOff               bool
	TrialTimeout           time.Duration
	Optimize               bool
}

// policies holds the choices that each mode presets.
var policies = map[string]plan.Policy{
	"auto":     {Native: true, Fallback: true, Foreign: true},
	"native":   {Native: true, Foreign: true, Strict: true},
	"fallback": {Fallback: true},
}

// NewSettings reads the environment, applies options over it, and checks the result.
func NewSettings[Option ~func(*Settings)](opts ...Option) (Settings, error) {
	word := func(variable string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(variable))) }
	var s Settings
	s.LibraryPath = filepath.SplitList(os.Getenv("OPBRIDGE_LIBRARY_PATH"))
	switch word("OPBRIDGE_TRIAL") {
	case "", "on", "1", "true":
	case "off", "0", "false":
		s.TrialOff = true
	default:
		s.TrialCommand = os.Getenv("OPBRIDGE_TRIAL")
	}
	for _, opt := range opts {
		opt(&s)
	}
	s.Logger = cmp.Or(s.Logger, slog.Default())

	source := "the mode"
	if s.Mode == "" {
		source, s.Mode = "OPBRIDGE_MODE", word("OPBRIDGE_MODE")
	}
	if s.Mode == "" && slices.Contains([]string{"1", "true"}, word("TF_ADDONS_PY_OPS")) {
		s.Mode = "fallback"
	}
	s.Mode = cmp.Or(s.Mode, "auto")
	policy, known := policies[s.Mode]
	if !known {
		return s, fmt.Errorf("%s is %q: use auto, native or fallback", source, s.Mode)
	}
	s.Policy = policy
	if s.TrialTimeout == 0 {
		text := cmp.Or(word("OPBRIDGE_TRIAL_TIMEOUT"), "20s")
		s.TrialTimeout, _ = time.ParseDuration(text)
		if s.TrialTimeout <= 0 {
			return s, fmt.Errorf("OPBRIDGE_TRIAL_TIMEOUT is %q: give a time with its unit, such as 30s", text)
		}
	}
	if s.TrialTimeout < 0 {
		return s, fmt.Errorf("the trial's time limit is %s: give a positive one", s.TrialTimeout)
	}
	if s.Threads != nil && *s.Threads < 0 {
		return s, fmt.Errorf("the thread count is %d: give 0 for automatic, or more", *s.Threads)
	}
	return s, nil
}
