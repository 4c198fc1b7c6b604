package regexsplit

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// An automaton is a pattern as a table: one look-up for each character, where package regexp steps every thread of a
// program. Tokenizers' patterns are alternations of character classes and short literals, whose tables are small.
type automaton struct {
	// Characters that the pattern cannot tell apart are of one kind. The characters from starts[i] up to the next
	// start are of kinds[i].
	starts     []rune
	kinds      []uint8
	asciiKinds [utf8.RuneSelf]uint8
	// next[state][kind] is the state after a character.
	next    [][]uint8
	accepts []bool
	// cannotStart holds the bytes at which no match starts, of those that are a whole character.
	cannotStart [256]bool
}

const (
	deadState, startState = 0, 1
	// tableLimit is the most instructions, kinds and states that an automaton is built for.
	tableLimit = 256
)

// newAutomaton returns nil for a pattern that is too large, or that has an assertion such as \b. With longest it finds
// the longest match, and otherwise the one that Perl prefers.
func newAutomaton(tree *syntax.Regexp, longest bool) *automaton {
	program, err := syntax.Compile(tree.Simplify())
	asserts := func(inst syntax.Inst) bool { return inst.Op == syntax.InstEmptyWidth }
	if err != nil || len(program.Inst) > tableLimit || slices.ContainsFunc(program.Inst, asserts) {
		return nil
	}
	a := new(automaton)
	examples := a.sortCharacters(program)
	if len(examples) > tableLimit || !a.addStates(program, examples, longest) {
		return nil
	}
	for char := range rune(utf8.RuneSelf) {
		a.asciiKinds[char] = a.kind(char)
		a.cannotStart[char] = !a.accepts[startState] && a.next[startState][a.kind(char)] == deadState
	}
	return a
}

func consumes(inst *syntax.Inst, char rune) bool { return len(inst.Rune) > 0 && inst.MatchRune(char) }

// sortCharacters sets starts and kinds, and returns a character of each kind.
func (a *automaton) sortCharacters(program *syntax.Prog) (examples []rune) {
	edges := []rune{0}
	for _, inst := range program.Inst {
		if len(inst.Rune) == 1 {
			// The parser shortens a class such as [Aa] to a literal that ignores case, if Go's tables say that it means
			// the same. So it takes those tables to undo that, and their version does not matter.
			first := inst.Rune[0]
			edges = append(edges, first, first+1)
			for char := unicode.SimpleFold(first); char != first; char = unicode.SimpleFold(char) {
				edges = append(edges, char, char+1)
			}
			continue
		}
		for bounds := range slices.Chunk(inst.Rune, 2) {
			edges = append(edges, bounds[0], bounds[1]+1)
		}
	}
	slices.Sort(edges)
	kindOf := map[[tableLimit]bool]int{}
	for _, char := range slices.Compact(edges) {
		var consumers [tableLimit]bool
		for pc := range program.Inst {
			consumers[pc] = consumes(&program.Inst[pc], char)
		}
		kind, known := kindOf[consumers]
		if !known {
			kind = len(examples)
			kindOf[consumers], examples = kind, append(examples, char)
		}
		a.starts, a.kinds = append(a.starts, char), append(a.kinds, uint8(kind))
	}
	return examples
}

// threads is a state: the instructions that the program may be at, with the preferred ones first.
type threads struct {
	program *syntax.Prog
	longest bool
	at      []byte
	seen    [tableLimit]bool
	accepts bool
}

func (t *threads) add(pc uint32) {
	if t.seen[pc] || t.accepts && !t.longest { // no thread after a match can be preferred to it
		return
	}
	t.seen[pc] = true
	switch inst := t.program.Inst[pc]; inst.Op {
	case syntax.InstAlt, syntax.InstAltMatch:
		t.add(inst.Out)
		t.add(inst.Arg)
	case syntax.InstCapture, syntax.InstNop:
		t.add(inst.Out)
	default:
		t.at = append(t.at, byte(pc))
		t.accepts = t.accepts || inst.Op == syntax.InstMatch
	}
}

// addStates sets next and accepts by the subset construction, and reports whether the states are few enough.
func (a *automaton) addStates(program *syntax.Prog, examples []rune, longest bool) bool {
	start := threads{program: program, longest: longest}
	start.add(uint32(program.Start))
	states := []string{deadState: "", startState: string(start.at)}
	a.accepts = []bool{false, start.accepts}
	for from := 0; from < len(states); from++ {
		row := make([]uint8, len(examples))
		for kind, char := range examples {
			after := threads{program: program, longest: longest}
			for _, pc := range []byte(states[from]) {
				if inst := &program.Inst[pc]; consumes(inst, char) {
					after.add(inst.Out)
				}
			}
			to := slices.Index(states, string(after.at))
			if to < 0 {
				to = len(states)
				states, a.accepts = append(states, string(after.at)), append(a.accepts, after.accepts)
			}
			if to == tableLimit {
				return false
			}
			row[kind] = uint8(to)
		}
		a.next = append(a.next, row)
	}
	return true
}

func (a *automaton) kind(char rune) uint8 {
	i, exact := slices.BinarySearch(a.starts, char)
	if !exact {
		i--
	}
	return a.kinds[i]
}

// skip returns the first offset, from at on, where a match might start.
func (a *automaton) skip(text string, at int) int {
	for at < len(text) && a.cannotStart[text[at]] {
		at++
	}
	return at
}

// match returns the end of the match that starts at an offset, or -1, and how far it read to learn that.
func (a *automaton) match(text string, at int) (end, read int) {
	end = -1
	for state := uint8(startState); state != deadState; {
		if a.accepts[state] {
			end = at
		}
		if at == len(text) {
			break
		}
		if b := text[at]; b < utf8.RuneSelf {
			state = a.next[state][a.asciiKinds[b]]
			at++
			continue
		}
		char, size := decode(text[at:])
		state = a.next[state][a.kind(char)]
		at += size
	}
	return end, at
}
