package savedmodel

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/opbridge-go/opbridge/internal/tfpb"
)

var shardName = regexp.MustCompile(`^variables\.data-\d+-of-(\d+)$`)

// checkFiles makes sure that a graph's variables and assets are there. Without
// its variables TensorFlow loads a model, and fails at the first request.
func checkFiles(dir string, meta *tfpb.MetaGraphDef) error {
	lacks := func(what string) error {
		return fmt.Errorf("the model in %s lacks %s: copy its whole folder, with variables/ and assets/", dir, what)
	}
	for _, asset := range meta.GetAssetFileDef() {
		if _, err := os.Stat(filepath.Join(dir, "assets", asset.GetFilename())); err != nil {
			return lacks("its asset " + asset.GetFilename())
		}
	}
	if meta.GetSaverDef() == nil || !slices.ContainsFunc(meta.GetGraphDef().GetNode(), func(node *tfpb.NodeDef) bool {
		return node.GetOp() == "VarHandleOp" || node.GetOp() == "VariableV2" || node.GetOp() == "Variable"
	}) {
		return nil
	}
	if _, err := os.Stat(filepath.Join(dir, "variables", "variables.index")); err != nil {
		return lacks("the values of its variables (variables/variables.index)")
	}
	entries, _ := os.ReadDir(filepath.Join(dir, "variables")) // unreadable counts as empty
	found, want := 0, 1
	for _, entry := range entries {
		if match := shardName.FindStringSubmatch(entry.Name()); match != nil {
			want, _ = strconv.Atoi(match[1])
			found++
		}
	}
	if found < want {
		return lacks(fmt.Sprintf("%d of the %d data files of its variables (variables/variables.data-*)", want-found, want))
	}
	return nil
}
