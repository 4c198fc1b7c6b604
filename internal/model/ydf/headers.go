package ydf

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/forest"
)

// The tasks.
const (
	classification    = 1
	regression        = 2
	ranking           = 3
	categoricalUplift = 4
	numericalUplift   = 5
)

// The files of the learners' headers. CART saves a random forest of one tree.
const (
	boostedFile = "gradient_boosted_trees_header.pb"
	randomFile  = "random_forest_header.pb"
)

// description is what a forest's headers say.
type description struct {
	// Outline lacks the width and the biases of a random forest, which depend on the engine.
	forest.Outline
	columns []column
	// files names the files that the description was read from.
	files []string

	task, label, treatment int32
	probabilities          bool
	shards                 int32
	trees                  int64
	boosted, votes         bool
	// slow says that YDF has no fast engine for the forest's loss. rawOnQuickScorer says
	// that QuickScorer, unlike the other engines, does not apply the link function.
	slow, rawOnQuickScorer bool
}

func describe(f folder) (*description, error) {
	d := &description{probabilities: true, treatment: -1}
	var learner []byte
	var inputs []int32
	calibrated := false
	err := f.parse(headerFile, func(message []byte) error {
		return decode(message, field{1, &learner}, field{2, &d.task}, field{3, &d.label}, field{5, &inputs}, field{8, &d.probabilities},
			field{9, &d.treatment}, field{16, func(step []byte) error {
				enabled := true
				err := decode(step, field{1, &enabled})
				calibrated = calibrated || enabled
				return err
			}})
	})
	if err != nil {
		return nil, err
	}
	file, read := randomFile, d.readRandom
	switch string(learner) {
	case "":
		return nil, inFile(headerFile, errors.New("it names no learner"))
	case "RANDOM_FOREST":
	case "GRADIENT_BOOSTED_TREES":
		file, read, d.boosted = boostedFile, d.readBoosted, true
	default:
		return nil, unknown("its learner is %.100q", learner)
	}
	if calibrated {
		return nil, unknown("it has a postprocessor, such as a calibration")
	}
	d.files = []string{headerFile, specFile, file}
	err = f.parse(specFile, func(message []byte) (err error) {
		d.columns, err = readColumns(message)
		return err
	})
	if err == nil {
		err = d.numberFeatures(inputs)
	}
	if err == nil {
		err = d.nameOutputs()
	}
	if err == nil {
		err = f.parse(file, read)
	}
	return d, err
}

func (d *description) column(index int32) (*column, error) {
	if index < 0 || int(index) >= len(d.columns) {
		return nil, fmt.Errorf("it refers to column %d, but %s has %d", index, specFile, len(d.columns))
	}
	return &d.columns[index], nil
}

func (d *description) numberFeatures(inputs []int32) error {
	if len(inputs) > forest.MaxFeatures {
		return unknown("it has more than %d features", forest.MaxFeatures)
	}
	for _, index := range inputs {
		c, err := d.column(index)
		if err != nil {
			return err
		}
		switch c.kind {
		case numerical, discretized:
			c.feature, d.Numerical = d.Numerical, d.Numerical+1
		case boolean:
			c.feature, d.Boolean = d.Boolean, d.Boolean+1
		case categorical:
			c.feature, d.Categorical = len(d.Categorical), append(d.Categorical, c.categories)
		case set:
			c.feature, d.Sets = len(d.Sets), append(d.Sets, c.categories)
		default:
			return unknown("its feature %.100q has the type %d", c.name, c.kind)
		}
	}
	return nil
}

func (d *description) nameOutputs() error {
	switch d.task {
	case regression, ranking, numericalUplift:
		d.Labels = []string{""}
	case classification:
		label, err := d.column(d.label)
		if err != nil {
			return err
		}
		if d.Labels, err = label.classes(); len(d.Labels) == 2 && !d.probabilities {
			d.Labels = []string{"logit"}
		}
		return err
	case categoricalUplift:
		treatment, err := d.column(d.treatment)
		if err != nil {
			return err
		}
		// There is an effect for each treatment but the control.
		if treatment.categories < 3 || treatment.categories > maxClasses {
			return fmt.Errorf("its treatment has %d categories", treatment.categories)
		}
		d.Labels = make([]string, treatment.categories-2)
	default:
		return unknown("its task has the number %d", d.task)
	}
	return nil
}

// readLearner reads the fields that all learners' headers share, and those in more.
func (d *description) readLearner(message []byte, more ...field) error {
	var format []byte
	switch err := decode(message, append(more, field{1, &d.shards}, field{2, &d.trees}, field{7, &format})...); {
	case err != nil:
		return err
	case d.shards < 1 || d.trees < 0:
		return fmt.Errorf("it has %d trees in %d shards", d.trees, d.shards)
	case string(format) != "BLOB_SEQUENCE" && string(format) != "BLOB_SEQUENCE_GZIP":
		return unknown("its nodes have the format %.100q", format)
	}
	return nil
}

func (d *description) readRandom(message []byte) error {
	d.votes = true
	switch err := d.readLearner(message, field{3, &d.votes}); {
	case err != nil:
		return err
	case d.task == ranking || !d.probabilities:
		return unknown("it is a random forest for ranking or logits")
	case d.task == classification:
		d.Link = forest.Share
	}
	return nil
}

// losses gives, by a loss's number, its link function and the tasks that it is for.
var losses = map[int32]struct {
	link  forest.Link
	tasks []int32
}{
	1: {forest.Sigmoid, []int32{classification}},       // binomial
	2: {forest.Identity, []int32{regression, ranking}}, // squared error
	3: {forest.Softmax, []int32{classification}},       // multinomial
	4: {forest.Identity, []int32{ranking}},             // LambdaMART with NDCG@5
	5: {forest.Identity, []int32{ranking}},             // cross-entropy NDCG
	6: {forest.Sigmoid, []int32{classification}},       // focal
	7: {forest.Exp, []int32{regression}},               // Poisson
	8: {forest.Identity, []int32{regression, ranking}}, // mean absolute error
	9: {forest.Identity, []int32{ranking}},             // LambdaMART
}

func (d *description) readBoosted(message []byte) error {
	var number int32
	var logits bool
	if err := d.readLearner(message, field{3, &number}, field{4, &d.Biases}, field{9, &logits}); err != nil {
		return err
	}
	loss := losses[number]
	if !slices.Contains(loss.tasks, d.task) {
		return unknown("its loss has the number %d, for the task %d", number, d.task)
	}
	d.Width, d.Link = 1, loss.link
	d.slow = loss.link == forest.Softmax && len(d.Labels) == 2 || d.task == ranking && len(loss.tasks) > 1
	d.rawOnQuickScorer = loss.link == forest.Exp && logits
	sums := len(d.Labels)
	if d.task == classification {
		if logits == d.probabilities || logits && sums == 1 && len(d.Biases) == 2 {
			return unknown("it gives logits in a way of its own")
		}
		if d.Link == forest.Sigmoid && sums == 2 {
			sums = 1
		}
		if logits {
			d.Link = forest.Identity
		}
	}
	if len(d.Biases) != sums || loss.link == forest.Sigmoid && sums != 1 || d.trees%int64(sums) != 0 {
		return fmt.Errorf("its %d trees and %d initial predictions do not fit its loss and its %d outputs", d.trees, len(d.Biases), len(d.Labels))
	}
	return nil
}
