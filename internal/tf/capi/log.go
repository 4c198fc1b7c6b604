package capi

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/sys/linker"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// LogLevelVariable hides TensorFlow's log below a level: 1 hides notes, 2 warnings too, and 3 all but fatal errors.
//
// TensorFlow obeys it only in part. Some releases, such as 2.18 and 2.19, write some lines through Abseil's log, and never tell
// that the level. Later ones do tell it, but only after a constructor in libtensorflow_framework has logged that oneDNN is on.
const LogLevelVariable = "TF_CPP_MIN_LOG_LEVEL"

// severities holds the letter that starts a line of Abseil's log, for each level below fatal.
const severities = "IWE"

// logLevel reads the variable, and never gives a level that hides fatal errors.
func logLevel() int {
	level, _ := strconv.Atoi(strings.TrimSpace(os.Getenv(LogLevelVariable))) // as for TensorFlow, what is no number is 0
	return min(max(level, 0), len(severities))
}

// loadAtLogLevel loads a runtime, and makes its whole log obey LogLevelVariable.
func (rt *TensorFlow) loadAtLogLevel() (err error) {
	level := logLevel()
	if level > 0 {
		defer filterStderr()()
	}
	// Globally, as if linked: op libraries then resolve as they do in a cgo service.
	rt.handle, err = linker.OpenGlobally(rt.Path)
	if err != nil || level == 0 {
		return err
	}
	framework, _ := linker.Process{}.Loaded(locate.Framework)
	if namespace, _ := abseilOf(framework); namespace != "" {
		if set := rt.symbol(namespace + "14SetMinLogLevelENS0_18LogSeverityAtLeastE"); set != 0 {
			invoke(set, uintptr(level))
		}
	}
	return nil
}

// filterStderr points C's stderr at a stream that drops the log below the level, and returns what undoes that.
// The stream writes all else at once, so nothing is lost if the process then crashes. Without glibc it does nothing.
func filterStderr() (restore func()) {
	variable := linker.Global.Symbol("stderr")
	// Only glibc has this symbol. Elsewhere stderr may be a constant.
	if variable == 0 || linker.Global.Symbol("_IO_list_all") == 0 || filteredStream() == 0 {
		return func() {}
	}
	stderr := (*uintptr)(pointerAt(variable))
	original := *stderr
	*stderr = filteredStream()
	return func() { *stderr = original }
}

// filteredStream returns a FILE*, or 0. It is never closed, since a library may keep the value that stderr had as it loaded.
var filteredStream = sync.OnceValue(func() uintptr {
	level := logLevel()
	write := purego.NewCallback(func(_, data, size uintptr) uintptr {
		if text := unsafe.Slice((*byte)(pointerAt(data)), size); !isLogBelow(level, text) {
			_, _ = os.Stderr.Write(text)
		}
		return size
	})
	mode, functions := &[2]byte{'w'}, &[4]uintptr{1: write} // read, write, seek and close
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pinned.Pin(mode)
	pinned.Pin(functions)
	// The functions are a struct that is passed by value: arm64 takes its address as the third
	// argument, and x86-64 takes its words from the stack, after the six in registers.
	stream := invoke(linker.Global.Symbol("fopencookie"), 0, uintptr(unsafe.Pointer(mode)), uintptr(unsafe.Pointer(functions)), 0, 0, 0,
		functions[0], functions[1], functions[2], functions[3])
	if stream != 0 {
		invoke(linker.Global.Symbol("setbuf"), stream, 0) // with no buffer, each message is one write
	}
	return stream
})

// isLogBelow reports whether a message is Abseil's opening notice, or a line of its log, such as "I0000 …", below a level.
func isLogBelow(level int, message []byte) bool {
	if bytes.HasPrefix(message, []byte("WARNING: All log messages before absl::InitializeLog()")) {
		return true
	}
	word, _, _ := bytes.Cut(message, []byte(" "))
	return len(word) == len("I0000") && strings.IndexByte(severities[:level], word[0]) >= 0 && len(bytes.Trim(word[1:], "0123456789")) == 0
}
