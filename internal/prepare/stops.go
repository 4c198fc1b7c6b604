package prepare

import (
	"regexp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/stopflag"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// longOps matches the stock ops that are not loops and wait for no other call, yet may take any time, and notice a timeout.
var longOps = regexp.MustCompile(`^(MutexLock|ReaderRead)|Dataset|Iterator`)

// stopsOf says what stops the steps of each signature, given the flag of the graph that is loaded.
// A timeout makes a step slower, so a signature gets one only for work that it stops and the flag does not.
func stopsOf(survey *needs.Needs, effects map[string]signature.Effects, flag stopflag.Flag) map[string]capi.Stop {
	var timed needs.Entries
	for _, use := range survey.Uses {
		if longOps.MatchString(use.Op()) || flag.Tensor == "" && stopflag.IsLoop(use.Op()) && !use.Compiled {
			timed = timed.With(use.Runs).With(use.RunsIfStateful)
		}
	}
	stops := map[string]capi.Stop{}
	for i, key := range survey.Signatures {
		stop := capi.Stop{Timeout: effects[key].Waits || slices.Contains(flag.Misses, key) || slices.Contains(timed, needs.Entry(i))}
		if slices.Contains(flag.Stops, key) {
			stop.Flag = flag.Tensor
		}
		stops[key] = stop
	}
	return stops
}
