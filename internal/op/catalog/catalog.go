// Package catalog holds the ops that opbridge can provide, parsed and checked.
// The families' packages and ops.Register fill it.
package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

var ops = struct {
	sync.RWMutex
	byName map[string]*Op
}{byName: map[string]*Op{}}

// ErrDuplicate means that an op's name is in the catalog already.
var ErrDuplicate = errors.New("an op of this name is already defined")

// Add puts an op in the catalog, unless one of its names is taken.
func Add(op *Op) error {
	ops.Lock()
	defer ops.Unlock()
	for _, name := range op.Names() {
		if ops.byName[name] != nil {
			return fmt.Errorf("%s: %w", name, ErrDuplicate)
		}
	}
	for _, name := range op.Names() {
		ops.byName[name] = op
	}
	return nil
}

// Lookup returns the op with a current or legacy name, or nil.
func Lookup(name string) *Op {
	ops.RLock()
	defer ops.RUnlock()
	return ops.byName[name]
}

// Snapshot returns the ops by their current and legacy names.
func Snapshot() map[string]*Op {
	ops.RLock()
	defer ops.RUnlock()
	return maps.Clone(ops.byName)
}

// All returns the ops in order of name.
func All() []*Op {
	byName := func(a, b *Op) int { return strings.Compare(a.Name(), b.Name()) }
	return slices.Compact(slices.SortedFunc(maps.Values(Snapshot()), byName))
}

// EagerNames returns, sorted, the current and legacy names of the ops whose family is not OnDemand.
func EagerNames() []string {
	byName := Snapshot()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(byName)), func(name string) bool { return byName[name].Family.OnDemand })
}
