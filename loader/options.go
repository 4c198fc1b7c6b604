package loader

import (
	"log/slog"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/internal/provide"
)

// Mode chooses how ops are provided.
type Mode string

// The modes. An op with a single implementation serves in all of them.
const (
	// Auto uses native kernels, and falls back op by op, with a warning.
	Auto Mode = "auto"
	// Native gives an error where Auto would fall back or refuse a library.
	Native Mode = "native"
	// Fallback opens no library, and does not warn of that unless Load is called.
	Fallback Mode = "fallback"
)

// An Option changes one call. Options override the environment.
type Option func(*settings)

// WithMode sets the mode. The default is $OPBRIDGE_MODE, else Fallback if
// $TF_ADDONS_PY_OPS is 1, else Auto.
func WithMode(mode Mode) Option { return func(s *settings) { s.Mode = string(mode) } }

// WithForce loads libraries that the compatibility matrix refuses, at the risk
// of a crash. It does not override the other checks.
func WithForce() Option { return func(s *settings) { s.Force = true } }

// WithLogger sends warnings to a logger other than slog's default.
func WithLogger(logger *slog.Logger) Option { return func(s *settings) { s.Logger = logger } }

// WithLibraryPath sets the folders to search for our native library before the
// executable's folder and the user's cache. The default is $OPBRIDGE_LIBRARY_PATH.
func WithLibraryPath(dirs ...string) Option {
	return func(s *settings) { s.LibraryPath = slices.Clone(dirs) }
}

// WithLibraries adds other people's op libraries, each as Load takes it.
func WithLibraries(paths ...string) Option {
	return func(s *settings) { s.Libraries = append(s.Libraries, paths...) }
}

// WithThreads sets how many threads one call of a native kernel or a text kernel
// may use. It holds for the whole process, and for kernels that load later, until
// it is given again. Give it the session's intra-op count, which the kernels cannot
// see. 0 follows the CPU affinity, the cgroup's quota and $TF_NUM_INTRAOP_THREADS.
func WithThreads(count int) Option { return func(s *settings) { s.Threads = &count } }

// WithTrialCommand tries libraries in the given opbridge command. By default
// the child is this program's own executable, which runs some of its packages'
// init functions again. $OPBRIDGE_TRIAL can name the command too.
func WithTrialCommand(path string) Option {
	return func(s *settings) { s.TrialCommand, s.TrialOff = path, false }
}

// WithoutTrial starts no child process, as does OPBRIDGE_TRIAL=off. The results of earlier trials still apply. A library
// that was never tried can then end the process as it loads.
func WithoutTrial() Option { return func(s *settings) { s.TrialOff = true } }

// WithTrialTimeout sets how long one library may take to load in its trial. The
// default is $OPBRIDGE_TRIAL_TIMEOUT, else 20 seconds.
func WithTrialTimeout(limit time.Duration) Option {
	return func(s *settings) { s.TrialTimeout = limit }
}

type settings = provide.Settings
