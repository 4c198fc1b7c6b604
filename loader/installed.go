package loader

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/locate"
)

// loadInstalled turns to the packages from `opbridge install` for the required ops that are still missing.
func (j *job) loadInstalled() error {
	wanted := map[string]bool{}
	for _, name := range j.missing() {
		// In mode Native, one of ours is missing because our library is.
		if catalog.Lookup(name) == nil {
			wanted[name] = true
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	// Nobody asked for these libraries, so their faults count only if an op stays missing.
	warnings, failures := len(j.report.Warnings), len(j.failures)
	err := j.loadForeign(locate.PackageDirs(j.tf.Version), wanted)
	if !slices.ContainsFunc(j.missing(), func(name string) bool { return wanted[name] }) {
		j.failures = j.failures[:failures]
		j.report.Warnings = append(j.report.Warnings[:warnings], slices.DeleteFunc(j.report.Warnings[warnings:],
			func(w Warning) bool {
				return !slices.ContainsFunc(process.foreign, func(lib *loaded) bool { return lib.Path == w.Library })
			})...)
	}
	return err
}
