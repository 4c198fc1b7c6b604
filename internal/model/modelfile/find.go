// Package modelfile finds and reads the file that holds a model's graphs.
package modelfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// The names that TensorFlow looks for, in its order.
const (
	BinaryName = "saved_model.pb"
	TextName   = "saved_model.pbtxt"
)

// Checkpoint is how the names of the checkpoint's files start, in a model's folder.
const Checkpoint = "variables/variables"

// IsGraphName reports whether name is BinaryName or TextName.
func IsGraphName(name string) bool { return name == BinaryName || name == TextName }

// Find returns the graph file that a path means. The path is a SavedModel's
// folder, a file, or a TensorFlow Serving folder, which means its highest version.
func Find(path string) (string, error) {
	if path == "" {
		return "", errors.New("the model's path is empty")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("cannot open the model: %w", err)
	}
	if !info.IsDir() {
		if name := filepath.Base(path); name == TextName || name == "fingerprint.pb" || name == "keras_metadata.pb" {
			if file := In(filepath.Dir(path)); file != "" {
				return file, nil
			}
		}
		return path, nil
	}
	if file := In(path); file != "" {
		return file, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return "", fmt.Errorf("cannot open the model: %w", err)
	}
	var newest string
	var highest int64
	for _, entry := range entries {
		if version, numbered := VersionOf(entry.Name()); numbered && version >= highest {
			if file := In(filepath.Join(path, entry.Name())); file != "" {
				newest, highest = file, version
			}
		}
	}
	if newest == "" {
		return "", fmt.Errorf("%s has no %s and no numbered version that has one: %s", path, BinaryName, Advise(path, entries))
	}
	return newest, nil
}

// VersionOf returns the version that a folder's name means, if that is a number.
func VersionOf(name string) (version int64, numbered bool) {
	number, err := strconv.ParseUint(name, 10, 63)
	return int64(number), err == nil
}

// In returns the graph file of the SavedModel in a folder, or "".
func In(dir string) string {
	for _, name := range []string{BinaryName, TextName} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

const exportIt = `export a SavedModel from Python, with model.export("DIR")`

// Advise guesses what a folder that is no SavedModel holds instead.
func Advise(dir string, entries []fs.DirEntry) string {
	for _, entry := range entries[:min(len(entries), 1000)] {
		switch name := entry.Name(); {
		case slices.Contains([]string{".keras", ".h5", ".hdf5"}, filepath.Ext(name)):
			return fmt.Sprintf("%s is in a Keras format; %s", name, exportIt)
		case name == "checkpoint" || filepath.Ext(name) == ".meta":
			return "it holds a training checkpoint; " + exportIt
		case name == "saved_model.cpb":
			return "it holds a chunked model, which is not supported; save it without experimental_image_format"
		case entry.IsDir() && In(filepath.Join(dir, name)) != "":
			return "did you mean " + filepath.Join(dir, name) + "?"
		}
	}
	return "give the folder that tf.saved_model.save or model.export wrote"
}
