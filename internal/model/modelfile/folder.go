package modelfile

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

const assetsCollection = "saved_model_assets"

// Assets lists a graph's assets. TensorFlow 1 kept them in a collection.
func Assets(meta *tfpb.MetaGraphDef) []*tfpb.AssetFileDef {
	list := meta.GetAssetFileDef()
	if len(list) > 0 {
		return list
	}
	for _, packed := range meta.GetCollectionDef()[assetsCollection].GetAnyList().GetValue() {
		asset := &tfpb.AssetFileDef{}
		if proto.Unmarshal(packed.GetValue(), asset) == nil {
			list = append(list, asset)
		}
	}
	return list
}

// RenameAssets changes the file names of a graph's assets. names maps old names to new ones.
func RenameAssets(meta *tfpb.MetaGraphDef, names map[string]string) (err error) {
	for _, asset := range meta.GetAssetFileDef() {
		asset.Filename = cmp.Or(names[asset.GetFilename()], asset.GetFilename())
	}
	for _, packed := range meta.GetCollectionDef()[assetsCollection].GetAnyList().GetValue() {
		asset := &tfpb.AssetFileDef{}
		if err == nil && proto.Unmarshal(packed.GetValue(), asset) == nil && names[asset.GetFilename()] != "" {
			asset.Filename = names[asset.GetFilename()]
			packed.Value, err = proto.Marshal(asset)
		}
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsHubModule reports whether a folder holds a module of TensorFlow 1's Hub.
func IsHubModule(dir string) bool { return exists(filepath.Join(dir, "tfhub_module.pb")) }

var patternSyntax = regexp.MustCompile(`\\|\[[^/]+\]`)

// IsPattern reports whether a path, read as a glob pattern, would fail to match itself.
// TensorFlow reads the path of a model's variables as a glob.
func IsPattern(path string) bool { return patternSyntax.MatchString(path) }

// Companions returns the names in a model's folder that a rewritten copy needs besides
// its graph. It leaves out fingerprint.pb, which describes the original graph.
func Companions(dir string) ([]string, error) {
	names, err := List(dir)
	return slices.DeleteFunc(names, func(name string) bool {
		return IsGraphName(name) || name == "fingerprint.pb"
	}), err
}

// List returns the names in a folder. In a Kubernetes volume it leaves out "..data" and
// the like, which lead to the same files again.
func List(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	isVolume := exists(filepath.Join(dir, "..data"))
	for _, entry := range entries {
		if !isVolume || !strings.HasPrefix(entry.Name(), "..") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
