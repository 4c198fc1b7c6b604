package register

import (
	"maps"
	"testing"
)

// sample returns all the cases, or under -short the one with a name. Each costs a start of TensorFlow.
func sample[Case any](short string, cases map[string]Case) map[string]Case {
	if _, ok := cases[short]; !ok {
		panic("no case is named " + short)
	}
	maps.DeleteFunc(cases, func(name string, _ Case) bool { return testing.Short() && name != short })
	return cases
}
