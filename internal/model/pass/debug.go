package pass

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
)

// settingVariable helps to find the pass that causes a wrong answer. It holds a comma-separated list of these:
//
//	verify     check the graph after each pass, as this project's tests do
//	dump=NAME  print the graph to stderr before and after a pass
//	skip=NAME  leave a pass out
//
// NAME is the name of a pass, in which _ may stand for a space, or "all".
const settingVariable = "OPBRIDGE_PASSES"

// Setting returns the value of OPBRIDGE_PASSES. It can change a job's result, so cache keys must include it.
func Setting() string { return strings.TrimSpace(os.Getenv(settingVariable)) }

// monitor runs passes as the setting asks.
type monitor struct {
	verify     bool
	dump, skip []Name
	out        io.Writer
	// faults is what was wrong with the graph before the next pass.
	faults graph.Faults
}

func newMonitor(setting string, g *graph.Graph) (*monitor, error) {
	m := &monitor{out: os.Stderr}
	for word := range strings.SplitSeq(setting, ",") {
		var err error
		switch verb, name, _ := strings.Cut(strings.TrimSpace(word), "="); {
		case verb == "" && name == "":
		case verb == "verify" && name == "":
			m.verify = true
		case verb == "dump":
			m.dump, err = appendNamed(m.dump, name)
		case verb == "skip":
			m.skip, err = appendNamed(m.skip, name)
		default:
			err = fmt.Errorf("%q is not verify, dump=NAME or skip=NAME", word)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", settingVariable, err)
		}
	}
	if m.verify {
		m.faults = g.Verify()
	}
	return m, nil
}

// appendNamed adds the passes that a name in the setting stands for.
func appendNamed(names []Name, text string) ([]Name, error) {
	var known []string
	before := len(names)
	for _, pass := range passes {
		spelled := strings.ReplaceAll(string(pass.name), " ", "_")
		if text == "all" || strings.ReplaceAll(text, " ", "_") == spelled {
			names = append(names, pass.name)
		}
		known = append(known, spelled)
	}
	if len(names) == before {
		return nil, fmt.Errorf("there is no pass %q: give all, or one of %s", text, strings.Join(known, ", "))
	}
	return names, nil
}

// run runs one pass, and commits its edits.
func (m *monitor) run(name Name, pass func(*run) error, r *run) (err error) {
	if slices.Contains(m.skip, name) {
		return nil
	}
	// Turn a panic into an error, so that a model which triggers a bug does not crash the service that loads it.
	defer func() {
		if cause := recover(); cause != nil {
			err = escape.Errorf("the pass %q panicked, which is a bug in opbridge: %v", name, cause)
		}
	}()
	m.show("before", name, r.graph)
	if err := pass(r); err != nil {
		return err
	}
	r.graph.Commit()
	m.show("after", name, r.graph)
	if !m.verify {
		return nil
	}
	before := m.faults
	m.faults = r.graph.Verify()
	if caused := m.faults.Since(before); len(caused) > 0 {
		return escape.Errorf("the pass %q broke the rule that %s, which is a bug in opbridge: %w", name, caused[0].Rule, caused[0])
	}
	return nil
}

func (m *monitor) show(when string, name Name, g *graph.Graph) {
	if slices.Contains(m.dump, name) {
		fmt.Fprintf(m.out, "# %s %s\n%s", when, name, g.Dump())
	}
}
