package capi

import (
	"fmt"
	"regexp"
	"time"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// refusals are TensorFlow's ways to say that its allocator gave no memory, each with our words for what was wanted.
var refusals = []struct {
	code    Code
	pattern *regexp.Regexp
	wanted  string
}{
	{ResourceExhausted, regexp.MustCompile(`OOM when allocating tensor with shape(\[[\d,]*\]) and type (\w+) on \S*CPU`), "a $2 tensor of shape $1"},
	{ResourceExhausted, regexp.MustCompile(`Out of memory while trying to allocate (\d+ bytes|[\d.]+[KMGTP]iB)`), "$1"}, // XLA
	{aborted, regexp.MustCompile(`message: Out of memory allocating (\d+ bytes)`), "$1"},                                // see onednn.go
	{InvalidArgument, regexp.MustCompile(`Cannot parse tensor from proto`), "a constant"},
}

const aborted Code = 10

var failedNode = regexp.MustCompile(`\{\{node ([^}]*)\}\}`)

// explain rewords an error that the guard caused, and leaves any other as it is.
func explain(e *Error) *Error {
	// The error counts as the guard's only soon after a refusal, since the same message has other causes, such as a
	// damaged constant. "Soon" allows for the step's other ops, which must finish before it returns.
	const longestOp = 10 * time.Second
	if last := guard.refusedAt.Load(); last == nil || time.Since(*last) > longestOp {
		return e
	}
	if what, ok := refused(e); ok {
		return &Error{ResourceExhausted, fmt.Sprintf("%v for %s: %s", memory.ErrExhausted, what, memory.Advice())}
	}
	return e
}

// refused says what an error could not allocate, and for which node.
func refused(e *Error) (what string, ok bool) {
	for _, refusal := range refusals {
		if e.Code != refusal.code {
			continue
		}
		if found := refusal.pattern.FindStringSubmatchIndex(e.Message); found != nil {
			what = string(refusal.pattern.ExpandString(nil, refusal.wanted, e.Message, found))
			if node := failedNode.FindStringSubmatch(e.Message); node != nil {
				what += " in node " + node[1]
			}
			return what, true
		}
	}
	return "", false
}
