package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
)

// WithoutCopy judges a model whose rewritten copy could not be made, for some cause. It returns nil if
// all its signatures run without the copy, and also reports whether none does.
func WithoutCopy(model *Model, rewrites []Rewrite, cause error) (warning *abi.Warning, fatal bool) {
	warning = &abi.Warning{
		Code:   abi.NeedsConversion,
		Remedy: "Mend that cause: for want of a folder, set XDG_CACHE_HOME or TMPDIR to one that this process can write.",
	}
	var reasons, stopped []string
	for _, rewrite := range rewrites {
		if !rewrite.Optional || len(rewrite.Rescues) > 0 {
			warning.Ops, reasons = append(warning.Ops, rewrite.Ops...), append(reasons, rewrite.Reason)
			stopped, fatal = append(stopped, rewrite.Rescues...), fatal || !rewrite.Optional
		}
	}
	if reasons == nil {
		return nil, false
	}
	message := fmt.Sprintf("the model needs a rewritten copy (%s), but none could be made: %s",
		strings.Join(reasons, "; "), strings.ReplaceAll(cause.Error(), "\n", "; "))
	stopped = slices.Compact(slices.Sorted(slices.Values(stopped)))
	if fatal = fatal || len(stopped) == len(model.Signatures); !fatal {
		warning.Signatures, message = stopped, partly(stopped, message)
	}
	warning.Message = escape.Line(message)
	return warning, fatal
}
