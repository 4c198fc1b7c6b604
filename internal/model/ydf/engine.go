package ydf

import "google.golang.org/protobuf/encoding/protowire"

// engine says which of its inference engines YDF would run a forest on. They differ on a few odd inputs,
// and we imitate each, so that installing or removing TensorFlow Decision Forests changes no answer.
type engine struct {
	// slow is the generic engine, used for leaf indices and for forests that the fast engines cannot take. It sends a
	// missing value the way that each split states. The fast engines substitute the commonest category, or the mean.
	slow bool
	// keepsMissing says that a fast engine does not substitute the mean, because some split would then go the wrong way.
	keepsMissing bool
}

// engines works out YDF's choice, found, from the nodes while they are converted for the engine assumed.
type engines struct {
	assumed, found engine
	// unseen counts the nodes still to be read that are under an oblique split. YDF ignores those when it chooses an engine.
	unseen int
	// leaves counts the leaves of the current tree. general says that some tree rules out QuickScorer, one of the fast engines.
	leaves  int
	general bool
}

func (e *engines) noteSplit(kind protowire.Number) {
	e.general = e.general || kind == isOblique || kind == isMissing
	if e.unseen > 0 {
		e.unseen++
	} else if kind == isOblique {
		e.unseen = 2
	}
}

func (e *engines) noteLeaf(endsTree bool) {
	const mostForQuickScorer = 64
	e.unseen, e.leaves = max(e.unseen-1, 0), e.leaves+1
	e.general = e.general || e.leaves > mostForQuickScorer
	if endsTree {
		e.leaves = 0
	}
}

func (e *engines) isQuickScorer() bool { return !e.found.slow && !e.general }

// missingNumberPasses reports whether a missing number passes a split. stated is what
// the split says of a missing value, and standIn is whether the mean would pass.
func (e *engines) missingNumberPasses(stated, standIn bool) bool {
	e.found.keepsMissing = e.found.keepsMissing || stated != standIn && e.unseen == 0
	if e.assumed.slow || e.assumed.keepsMissing {
		return stated
	}
	return standIn
}

// missingCategoryPasses is the same for a categorical or boolean feature.
func (e *engines) missingCategoryPasses(stated, standIn bool) bool {
	e.found.slow = e.found.slow || stated != standIn && e.unseen == 0
	if e.assumed.slow {
		return stated
	}
	return standIn
}
