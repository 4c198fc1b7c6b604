package child

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
)

// Excerpt keeps the end of what a child prints, however much that is.
type Excerpt struct{ text []byte }

const excerptBytes = 256 << 10

func (e *Excerpt) Write(p []byte) (int, error) {
	e.text = append(e.text, p...)
	if len(e.text) > 2*excerptBytes {
		e.text = e.text[:copy(e.text, e.text[len(e.text)-excerptBytes:])]
	}
	return len(p), nil
}

func (e *Excerpt) String() string { return string(e.text) }

var (
	// Go's runtime catches a fatal signal in C code, prints this and its stacks, and exits with 2.
	goCrash = regexp.MustCompile(`(?m)SIG[A-Z]+: (.+)\nPC=|^fatal error: unexpected signal.*\n\[signal SIG[A-Z]+: (.+?) code=`)
	// noise is what TensorFlow prints around a fatal message.
	noise = regexp.MustCompile(`^(\*\*\* Check failure|\s+@ |WARNING: All log messages|I\d{4} |\s*$)`)
)

// Explain says how a child ended without answering, and whether a second try would end the same way. The
// state is nil if this program ignores SIGCHLD, or has reaped the child itself.
func Explain(state *os.ProcessState, output string) (cause string, certain bool) {
	cause = "it ended the process"
	var status syscall.WaitStatus
	if state != nil {
		status, _ = state.Sys().(syscall.WaitStatus)
		cause, certain = fmt.Sprintf("it ended the process with exit(%d)", state.ExitCode()), true
	}
	if status.Signaled() {
		cause = fmt.Sprintf("it crashed the process (%s)", status.Signal())
		// These come from outside: an operator, or a lack of memory.
		certain = status.Signal() != syscall.SIGKILL && status.Signal() != syscall.SIGTERM
	} else if at := goCrash.FindStringSubmatchIndex(output); at != nil {
		cause = fmt.Sprintf("it crashed the process (%s)", goCrash.ExpandString(nil, "$1$2", output, at))
		output = output[:at[0]]
	}
	var said []string
	for line := range strings.Lines(output) {
		if !noise.MatchString(line) {
			said = append(said, strings.TrimSpace(line))
		}
	}
	if len(said) > 0 {
		cause += fmt.Sprintf(", saying %.400q", strings.Join(said[max(0, len(said)-2):], " "))
	}
	return cause, certain
}
