package ydf

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/opbridge-go/opbridge/internal/op/forest"
)

// readForest returns a forest's tensor, and the names of the files that it came from.
func readForest(ctx context.Context, f folder, forLeaves bool) (words []int32, files []string, err error) {
	d, err := describe(f)
	if err != nil {
		return nil, nil, err
	}
	// The engine is known only once all nodes are read. Assume the usual one, and read
	// again in the rare case that this was wrong.
	r, err := readTrees(ctx, f, d, engine{slow: forLeaves || d.slow})
	if err == nil && r.found != r.assumed {
		r, err = readTrees(ctx, f, d, r.found)
	}
	if err != nil {
		return nil, nil, err
	}
	if d.rawOnQuickScorer && r.isQuickScorer() {
		r.Link = forest.Identity
	}
	for _, name := range d.files {
		files = append(files, f.prefix+name)
	}
	for shard := range d.shards {
		files = append(files, f.prefix+shardName(shard, d.shards))
	}
	words, err = r.Words()
	return words, files, err
}

// reader turns the nodes, which are in the order that a forest.Writer takes, into a tensor.
type reader struct {
	forest.Writer
	of *description
	engines
	// node is the node being read. Its slices are reused for the next.
	node node
}

// node has the fields of all the kinds of node.
type node struct {
	condition, classifier, regressor, uplift, distribution []byte
	vote                                                   int32
	value                                                  float32
	counts                                                 []float64
	total                                                  float64
	values                                                 []float32
	split
}

func readTrees(ctx context.Context, f folder, d *description, assumed engine) (*reader, error) {
	r := &reader{Writer: forest.Writer{Outline: d.Outline}, of: d, engines: engines{assumed: assumed, found: assumed}}
	if !d.boosted {
		r.Width = len(r.Labels)
		if d.task == classification && r.Width == 2 && !assumed.slow {
			r.Width = 1
		}
		r.Biases = make([]float32, r.Width)
	}
	for shard := range d.shards {
		name, count := shardName(shard, d.shards), 0
		err := f.eachRecord(name, func(record []byte) error {
			if count++; count%4096 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			if err := cmp.Or(r.add(record), r.Err()); err != nil {
				return fmt.Errorf("node %d: %w", count-1, err)
			}
			return nil
		})
		if err != nil {
			return nil, inFile(name, err)
		}
	}
	if int64(r.Trees()) < d.trees {
		return nil, fmt.Errorf("its nodes end after %d of its %d trees", r.Trees(), d.trees)
	}
	return r, nil
}

func (r *reader) add(record []byte) error {
	if int64(r.Trees()) == r.of.trees {
		return fmt.Errorf("it comes after the last of the %d trees", r.of.trees)
	}
	n := &r.node
	*n = node{counts: n.counts[:0], values: n.values[:0], split: n.emptied()}
	switch err := decode(record, field{1, &n.classifier}, field{2, &n.regressor}, field{3, &n.condition}, field{5, &n.uplift}); {
	case err != nil:
		return err
	case n.condition != nil:
		return r.addSplit(n.condition)
	}
	err := r.readLeaf(n)
	if err != nil {
		return err
	}
	if !r.of.boosted {
		for i := range n.values {
			n.values[i] /= float32(r.of.trees)
		}
	}
	trees := r.Trees()
	r.Leaf(n.values...)
	r.noteLeaf(r.Trees() > trees)
	return nil
}

var errLeaf = errors.New("it is a leaf, but lacks the values for the forest's task")

// readLeaf sets the node's values.
func (r *reader) readLeaf(n *node) (err error) {
	switch task := r.of.task; {
	case r.of.boosted || task == regression:
		if err = decode(n.regressor, field{1, &n.value}); n.regressor != nil {
			n.values = append(n.values, n.value)
		}
	case task == classification:
		err = r.readShares(n)
	default:
		err = decode(n.uplift, field{4, &n.values})
	}
	if err == nil && len(n.values) != r.Width {
		return errLeaf
	}
	return err
}

// readShares sets a leaf's values for the last Width classes: their probabilities or,
// in a voting forest, 1 for the chosen class and 0 for the others.
func (r *reader) readShares(n *node) error {
	classes := len(r.Labels)
	err := decode(n.classifier, field{1, &n.vote}, field{2, &n.distribution})
	if !r.of.votes {
		err = cmp.Or(err, decode(n.distribution, field{1, &n.counts}, field{2, &n.total}))
	}
	if err != nil || n.classifier == nil || n.vote < 0 || int(n.vote) > classes || !r.of.votes && len(n.counts) != classes+1 {
		return cmp.Or(err, errLeaf)
	}
	r.found.slow = r.found.slow || r.of.votes && n.vote == 0
	for class := classes - r.Width + 1; class <= classes; class++ {
		switch {
		case !r.of.votes:
			n.values = append(n.values, float32(n.counts[class]/n.total))
		case class == int(n.vote):
			n.values = append(n.values, 1)
		default:
			n.values = append(n.values, 0)
		}
	}
	return nil
}
