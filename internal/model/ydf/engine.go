package ydf

import "google.golang.org/protobuf/encoding/protowire"

// engine is which of its engines the vendor runs a forest on. They differ on a few odd inputs, and we follow
// each, so that installing or removing the package changes no answer.
type engine struct {
	// slow is for leaves, and for the forests that the fast engines cannot take. It does as each split says of a missing
	// value. The fast ones put the commonest category, or the mean, in its place.
	slow bool
	// keepsMissing says that a fast one does not put the mean, since some split would then go the wrong way.
	keepsMissing bool
}

// engines works out the vendor's choice from the nodes, while they are read for the engine that is assumed.
type engines struct {
	assumed, found engine
	// unseen counts the nodes that are known to come under an oblique split. The vendor does not look at those to choose.
	unseen int
	// leaves counts those of the current tree, and general says that some tree is not for QuickScorer.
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

// missingNumberPasses takes what a split says of a missing value, and what it does with the one that may be put in its place.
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
