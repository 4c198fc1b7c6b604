package prepare

import (
	"regexp"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/stopflag"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// longOps matches the stock ops, other than loops and queue waits, that can run for any length of time and that a timeout
// stops.
var longOps = regexp.MustCompile(`^(MutexLock|ReaderRead)|Dataset|Iterator`)

// stopsOf says how to stop each signature's steps: by the loaded graph's flag, by a timeout, or both. A timeout makes a
// step slower, so a signature gets one only if it has work that the flag cannot stop.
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
