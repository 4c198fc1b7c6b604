package state

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/graph"
)

// site is a node in a frame.
type site struct {
	in   *frame
	node *graph.Node
}

func (a Access) site() site { return site{a.in, a.node} }

// demand walks back from some nodes to those that must run first. It enters no branch or loop.
type demand struct {
	*Flow
	feeds map[*graph.Value]bool
	// awaitedReads says to count a read that is reached only by a control edge. TensorFlow may drop such a read.
	awaitedReads bool

	reached map[site]bool
	queue   []site
}

// certain returns the nodes that every run of a step runs.
func (f *Flow) certain(s step) map[site]bool {
	d := demand{Flow: f, feeds: s.feeds, reached: map[site]bool{}}
	for _, v := range s.fetches {
		d.value(place{f.main, v})
	}
	for _, n := range s.targets {
		d.run(site{f.main, n})
	}
	return d.finish()
}

// waitsForAny reports whether last can run only after at least one of others has.
func (f *Flow) waitsForAny(last site, others []site) bool {
	if len(others) == 0 || !f.spend(len(others)) {
		return false
	}
	d := demand{Flow: f, awaitedReads: true, reached: map[site]bool{}}
	d.run(last)
	reached := d.finish()
	return slices.ContainsFunc(others, func(s site) bool { return reached[s] })
}

func (d *demand) run(s site) {
	if d.spend(1) && s.node.Exists() && !d.reached[s] {
		d.reached[s], d.queue = true, append(d.queue, s)
	}
}

func (d *demand) await(in *frame, nodes []*graph.Node) {
	d.spend(len(nodes))
	for _, n := range nodes {
		if d.awaitedReads || actionOf(n.Op()) != Read {
			d.run(site{in, n})
		}
	}
}

// value marks the nodes that must run to compute a value. Through a call, it follows only the inputs that the result needs.
func (d *demand) value(p place) {
	for p.value != nil && !d.feeds[p.value] && d.spend(1) {
		if i := p.value.ArgIndex(); i >= 0 {
			p = p.argument(i)
			continue
		}
		d.run(site{p.frame, p.node()})
		callee := d.enterPlainCall(p.frame, p.node())
		if callee == nil {
			return
		}
		p = callee.result(p.value.Index())
	}
}

func (d *demand) finish() map[site]bool {
	for ; len(d.queue) > 0 && d.Complete(); d.queue = d.queue[1:] {
		s := d.queue[0]
		switch s.node.Op() {
		case "Merge", "RefMerge":
			continue // A Merge ends a TensorFlow 1 branch, and needs only one of its inputs.
		case "Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike":
			continue // TensorFlow may know the answer without the input.
		}
		d.await(s.in, s.node.Controls())
		if callee := d.enterPlainCall(s.in, s.node); callee != nil {
			d.await(callee, callee.body.ControlResults())
			continue
		}
		for _, v := range s.node.Inputs() {
			d.value(place{s.in, v})
		}
	}
	return d.reached
}
