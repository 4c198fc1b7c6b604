package text

import (
	"slices"

	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/text/chars"
	"github.com/opbridge-go/opbridge/internal/op/text/normalize"
	"github.com/opbridge-go/opbridge/internal/op/text/wordpiece"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// BertTokenizeOp does in one call what BertTokenizer does in several: some steps that clean the texts, then
// RegexSplitWithOffsets, then WordpieceTokenizeWithOffsets. Its outputs are those of the last two.
//
// Its last input is the lexicon, which MakeLexiconOp makes once, as the model loads. That holds the vocabulary, and the
// characters that this TensorFlow's RE2 matches with Marks and with Controls. Those depend on its version of Unicode, so
// they are found by running StaticRegexReplace on the text from SampleCharactersOp, and seeing what it removes.
const (
	BertTokenizeOp     = "Opbridge>BertTokenize"
	MakeLexiconOp      = "Opbridge>MakeLexicon"
	SampleCharactersOp = "Opbridge>SampleCharacters"
)

// The patterns that BertTokenizer gives to StaticRegexReplace.
const (
	Marks    = `\p{Mn}`
	Controls = `\p{Cc}|\p{Cf}`
)

// The steps of BertTokenizeOp, beside the names of the normal forms.
const (
	// FoldCase is CaseFoldUTF8.
	FoldCase = "fold case"
	// DropMarks replaces Marks with nothing, and BlankControls replaces Controls with spaces.
	DropMarks     = "drop marks"
	BlankControls = "blank controls"
)

func init() {
	define(builder.Def{
		Name:   BertTokenizeOp,
		Inputs: []string{"input: string", "delim_regex_pattern: string", "keep_delim_regex_pattern: string", "lexicon: uint8"},
		Outputs: []string{
			"words: string", "word_starts: int64", "word_ends: int64", "word_splits: int64",
			"pieces: string", "piece_partition: int64", "piece_starts: int64", "piece_ends: int64",
		},
		Attrs:  append([]string{"steps: list(string)"}, wordpieceAttrs...),
		Ranks:  map[string]int{"input": 1, "delim_regex_pattern": 0, "keep_delim_regex_pattern": 0},
		Shapes: slices.Repeat([]string{"?"}, 8),
		Kernel: newBertKernel,
	})
	define(builder.Def{
		Name:    MakeLexiconOp,
		Inputs:  []string{"pieces: string", "ids: int64", "without_marks: string", "without_controls: string"},
		Outputs: []string{"lexicon: uint8"},
		Shapes:  []string{"?"},
		Kernel:  withoutAttrs(makeLexicon),
	})
	define(builder.Def{
		Name:     SampleCharactersOp,
		Outputs:  []string{"sample: string"},
		Shapes:   []string{""},
		Stateful: true, // or TensorFlow would fold it, and keep the result
		Kernel: withoutAttrs(func([]tensor.Tensor) ([]tensor.Tensor, error) {
			return []tensor.Tensor{{Type: stringType, Strings: []string{chars.Sample()}}}, nil
		}),
	})
}

// A lexicon is stored in a tensor of bytes, as its fields one after another.
type lexicon struct {
	marks, controls chars.Set
	vocabulary      wordpiece.Vocabulary
}

func makeLexicon(in []tensor.Tensor) ([]tensor.Tensor, error) {
	var sets []byte
	for _, rest := range in[2:] {
		text, err := scalarString(rest, "what is left of the sample")
		if err != nil {
			return nil, err
		}
		sets = append(sets, chars.RemovedFromSample(text)...)
	}
	vocabulary, err := wordpiece.NewVocabulary(in[0].Strings, elements[int64](in[1]))
	if err != nil {
		return nil, err
	}
	all, err := memory.Append(sets, vocabulary...)
	return []tensor.Tensor{vector(all)}, err
}

func viewLexicon(data []byte) (*lexicon, error) {
	if len(data) <= 2*chars.SetBytes {
		return nil, bug.Errorf("%d bytes are no lexicon", len(data))
	}
	return &lexicon{data[:chars.SetBytes], data[chars.SetBytes : 2*chars.SetBytes], data[2*chars.SetBytes:]}, nil
}

type bertKernel struct {
	steps     []cleaningStep
	splitter  regexSplitKernel
	wordpiece wordpieceKernel
}

// A cleaningStep is a textWriter that is given the lexicon.
type cleaningStep func(l *lexicon, dst []byte, text string) ([]byte, error)

func newBertKernel(attrs catalog.Attrs) (catalog.KernelFunc, error) {
	k := &bertKernel{wordpiece: newWordpieceKernel(attrs)}
	for _, name := range attrs["steps"].GetList().GetS() {
		step, err := stepNamed(string(name))
		if err != nil {
			return nil, err
		}
		k.steps = append(k.steps, step)
	}
	return k.tokenize, nil
}

func stepNamed(name string) (_ cleaningStep, err error) {
	form := normalize.CaseFold
	switch name {
	case DropMarks:
		return func(l *lexicon, dst []byte, text string) ([]byte, error) {
			return l.marks.AppendReplaced(dst, text, "")
		}, nil
	case BlankControls:
		return func(l *lexicon, dst []byte, text string) ([]byte, error) {
			return l.controls.AppendReplaced(dst, text, " ")
		}, nil
	case FoldCase:
	default:
		form, err = normalize.Named(name)
	}
	return func(_ *lexicon, dst []byte, text string) ([]byte, error) { return form.Append(dst, text, nil) }, err
}

func (k *bertKernel) tokenize(in []tensor.Tensor) ([]tensor.Tensor, error) {
	l, err := viewLexicon(in[3].Data)
	if err != nil {
		return nil, err
	}
	texts := in[0]
	if len(k.steps) > 0 {
		texts, err = mapTextsInParts(texts, func() textWriter { return k.cleaner(l) })
		if err != nil {
			return nil, err
		}
	}
	split, err := k.splitter.split([]tensor.Tensor{texts, in[1], in[2]})
	if err != nil {
		return nil, err
	}
	words := split[0].Strings
	parts, err := inParts(words, func(from, to int) (*wordpiece.Rows, error) {
		return l.vocabulary.Cut(k.wordpiece.options, words[from:to])
	})
	if err != nil {
		return nil, err
	}
	pieces, err := k.wordpiece.results(parts...)
	return append(split, pieces...), err
}

// cleaner returns a writer that takes a text through the steps, of which there is at least one.
func (k *bertKernel) cleaner(l *lexicon) textWriter {
	var scratch [2][]byte
	last := len(k.steps) - 1
	return func(dst []byte, text string) (_ []byte, err error) {
		for i, step := range k.steps[:last] {
			scratch[i%2], err = step(l, scratch[i%2][:0], text)
			if err != nil {
				return nil, err
			}
			text = memory.String(scratch[i%2])
		}
		return k.steps[last](l, dst, text)
	}
}
