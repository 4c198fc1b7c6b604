package prepare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// weightsAsked lists the tensors that a graph expects in the checkpoint.
type weightsAsked struct {
	// restored says that loading reads the checkpoint, if there is one.
	restored bool
	entries  []checkpoint.Entry
}

func weightsOf(g *graph.Graph) weightsAsked {
	w := weightsAsked{restored: g.Meta.GetSaverDef() != nil}
	for _, restore := range state.Restores(g) {
		// TensorFlow 1 lets an assignment change a variable's shape. In 2, another shape means another model's weights.
		if g.Meta.GetObjectGraphDef() == nil && restore.Slice == "" {
			restore.Shape = nil
		}
		w.entries = append(w.entries, checkpoint.Entry{Name: restore.Key, Type: restore.Type, Shape: restore.Shape})
	}
	return w
}

// fit returns an error unless a checkpoint has each entry, with its type and shape. TensorFlow itself does not check the
// shape.
func (w weightsAsked) fit(saved *checkpoint.Reader) error {
	fits := func(want, size int64) bool { return want < 0 || want == size }
	for _, want := range w.entries {
		switch got, found := saved.Lookup(want.Name); {
		case !found:
			return fmt.Errorf("it lacks %q", want.Name)
		case got.Type != want.Type || want.Shape != nil && !slices.EqualFunc(want.Shape, got.Shape, fits):
			return fmt.Errorf("its %q is %s%v, not %s%v", want.Name, tensor.TypeName(got.Type), got.Shape, tensor.TypeName(want.Type), want.Shape)
		}
	}
	return nil
}

func hasCheckpoint(files *snapshot.Snapshot) bool { return files.Has(modelfile.Checkpoint + ".index") }

var shardName = regexp.MustCompile(`^` + modelfile.Checkpoint + `\.data-\d+-of-(\d+)$`)

// checkPresence makes sure that a graph's assets and weights are there. Without variables.index, TensorFlow
// skips the restore with no error: a variable then fails the first call, and a table answers its default for every key.
func checkPresence(files *snapshot.View, g *graph.Graph) error {
	const remedy = "Copy its whole folder, with variables/ and assets/."
	lacks := func(what string) error {
		return &abi.Warning{Code: abi.DamagedModel, Message: escape.Sprintf("the model in %s lacks %s", files.Dir, what), Remedy: remedy}
	}
	for _, asset := range modelfile.Assets(g.Meta) {
		if _, err := os.Stat(files.Path("assets", asset.GetFilename())); err != nil {
			return lacks("its asset " + asset.GetFilename())
		}
	}
	if absent := absentWeights(files.Snapshot); absent != "" && len(state.NeedsCheckpoint(g)) > 0 {
		return lacks(absent)
	}
	return nil
}

// absentWeights names the files of the checkpoint that are not there, or returns "".
func absentWeights(files *snapshot.Snapshot) string {
	if !hasCheckpoint(files) {
		return "the values of its variables or tables (variables/variables.index)"
	}
	found, want := 0, 1
	for _, file := range files.Files {
		if match := shardName.FindStringSubmatch(file.Name); match != nil && file.Info != nil {
			want, _ = strconv.Atoi(match[1]) // too large a number stays large
			found++
		}
	}
	if found < want {
		return fmt.Sprintf("%d of the %d data files of its variables (variables/variables.data-*)", want-found, want)
	}
	return ""
}

// checkWeights reads the whole checkpoint, and returns why the graphs cannot be restored from it, or nil. If the context
// has ended, ignore the result: the read was cut short.
func checkWeights(ctx context.Context, files *snapshot.View, graphs ...weightsAsked) *abi.Warning {
	if !hasCheckpoint(files.Snapshot) || !slices.ContainsFunc(graphs, func(w weightsAsked) bool { return w.restored }) {
		return nil
	}
	saved, err := checkpoint.Open(files.Path(modelfile.Checkpoint))
	if err != nil {
		return damaged(err)
	}
	defer saved.Close()
	for _, w := range graphs {
		if err := w.fit(saved); err != nil {
			return damaged(fmt.Errorf("variables.index is not this graph's: %w", err))
		}
	}
	if err := saved.Verify(ctx); err != nil {
		return damaged(err)
	}
	return nil
}

// damaged returns the warning for an error whose text starts with the name of a checkpoint's file.
func damaged(err error) *abi.Warning {
	return damagedFile(fmt.Errorf("the model's weights cannot be restored: variables/%w", err))
}

func damagedFile(err error) *abi.Warning {
	problem := &abi.Warning{Code: abi.DamagedModel, Message: err.Error(), Remedy: "Copy or export the whole model again."}
	switch {
	case errors.Is(err, checkpoint.ErrLFSPointer):
		problem.Remedy = "Run `git lfs pull` in the repository that holds the model."
	case errors.Is(err, fs.ErrPermission):
		problem.Remedy = "Let this process read the file."
	}
	return problem
}
