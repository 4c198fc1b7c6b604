package ydf

import (
	"context"
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// loading returns a graph that loads a forest with no prefix once for each list of attributes, and that has some assets.
func loading(t testing.TB, assets []string, attrs ...string) *graph.Graph {
	text := `path = Placeholder() dtype=string; handle = ` + forest.Create + `(); folder = StaticRegexReplace(path) pattern='done';`
	for i, list := range attrs {
		text += string(rune('a'+i)) + " = " + forest.Load + "(handle, folder) " + list + ";"
	}
	meta := graphtest.Parse(t, text)
	for _, name := range assets {
		meta.AssetFileDef = append(meta.AssetFileDef, &tfpb.AssetFileDef{Filename: name})
	}
	return graph.New(meta)
}

var listed = []string{"done", headerFile, specFile, boostedFile, onlyShard, "vocabulary"}

func check(t *testing.T, assets fs.FS) error {
	return Check(t.Context(), loading(t, listed, ""), assets)
}

func wordsOf(t *testing.T, assets fs.FS) []int32 {
	words, _, err := readForest(t.Context(), folder{assets: assets}, false)
	require.NoError(t, err)
	return words
}

func TestTheNodesMayBeCompressedOrInShards(t *testing.T) {
	s := boosted()
	want := wordsOf(t, s.assets())
	require.Equal(t, want, wordsOf(t, assetsOf(s.header, s.spec, s.learner, shardOf(true, s.nodes...))))

	sharded := assetsOf(s.header, s.spec, append(s.learner, message(1, 3)...), nil)
	for i, nodes := range [][][]byte{s.nodes[:4], nil, s.nodes[4:]} {
		sharded[shardName(int32(i), 3)] = &fstest.MapFile{Data: shardOf(i == 0, nodes...)}
	}
	require.Equal(t, want, wordsOf(t, sharded))
}

func TestItNamesWhatIsDamagedOrUnknown(t *testing.T) {
	header := func(fields ...any) func(*sample) {
		return func(s *sample) { s.header = append(s.header, message(fields...)...) }
	}
	learner := func(fields ...any) func(*sample) {
		return func(s *sample) { s.learner = append(s.learner, message(fields...)...) }
	}
	root := func(node []byte) func(*sample) { return func(s *sample) { s.nodes[0] = node } }
	input := func(fields ...any) func(*sample) {
		return func(s *sample) {
			s.spec, s.header = append(s.spec, message(1, message(fields...))...), append(s.header, message(5, label+1)...)
		}
	}
	vote := func(node []byte, more ...any) func(*sample) {
		return func(s *sample) { *s = *voting(); s.nodes[1], s.learner = node, append(s.learner, message(more...)...) }
	}
	for cause, change := range map[string]func(*sample){
		"header.pb: it names no learner":                     func(s *sample) { s.header = nil },
		"header.pb: it is not that protobuf message":         header(2, "text"),
		"data_spec.pb: it is not that protobuf message":      func(s *sample) { s.spec = s.spec[:len(s.spec)-1] },
		"it refers to column 6, but data_spec.pb has 6":      header(5, 6),
		"it refers to column -1":                             header(2, categoricalUplift),
		`its label "number" has no classes`:                  header(3, number),
		"it has 1 trees in 0 shards":                         learner(1, 0),
		"nodes-00000-of-2147483647: file does not exist":     learner(1, 1<<31-1),
		"2 initial predictions do not fit":                   learner(4, float32(1)),
		"its nodes end after 1 of its 1099511627776 trees":   learner(2, 1<<40),
		"node 0: it comes after the last of the 0 trees":     learner(2, 0),
		"its nodes end after 0 of its 1 trees":               func(s *sample) { s.nodes = slices.Repeat(s.nodes[:1], 300000) },
		"node 0: it is a leaf, but lacks the values":         root(nil),
		"node 0: it is a split, but has no condition":        root(message(3, []byte{})),
		`node 0: it looks at the column "label"`:             root(splitOn(label, inList, nil)),
		`of the kind 2, does not suit the feature "colour"`:  root(splitOn(colour, isHigher, nil)),
		`the feature "colour" has no category 4`:             root(splitOn(colour, inList, message(1, 4))),
		`the feature "words" has no category -1`:             root(splitOn(words, inList, message(1, -1))),
		`a bitmap of 1 bytes for the 9 categories`:           root(splitOn(words, inBitmap, message(1, "a"))),
		`the feature "bins" has no bin 3`:                    root(splitOn(bins, inHigherBin, message(1, 3))),
		"it weighs 1 features with 0 weights":                root(splitOn(number, isOblique, message(1, number))),
		`it weighs the feature "flag", which is not numeric`: root(splitOn(number, isOblique, message(1, flag, 2, float32(1)))),
		"node 1: it is a leaf, but lacks":                    vote(message(1, message(1, 3))),
		"node 1: it is a leaf":                               vote(message(1, message(2, message(1, 1.0, 2, 1.0))), 3, 0),
	} {
		s := boosted()
		change(s)
		err := check(t, s.assets())
		require.ErrorContains(t, err, cause)
		require.ErrorAs(t, err, &DamageError{}, cause)
	}
	for cause, change := range map[string]func(*sample){
		`its learner is "ISOLATION_FOREST"`:      header(1, "ISOLATION_FOREST"),
		"its task has the number 7":              header(2, 7),
		"it has a postprocessor":                 header(16, []byte{}),
		"its loss has the number 10":             learner(3, 10),
		`its nodes have the format "RECORDS\n"`:  learner(7, "RECORDS\n"),
		"node 0: its condition is of the kind 8": root(splitOn(number, 8, nil)),
		`its feature "path" has the type 11`:     input(1, 11, 2, "path"),
		"it has more than 1048576 classes":       func(s *sample) { input(1, categorical, 6, message(2, 1<<40))(s); header(3, label+1)(s) },
	} {
		s := boosted()
		change(s)
		err := check(t, s.assets())
		require.ErrorContains(t, err, cause)
		require.ErrorAs(t, err, &UnknownError{}, cause)
	}
}

func TestAShardThatIsCutAnywhereIsDamaged(t *testing.T) {
	s := boosted()
	for _, compressed := range []bool{false, true} {
		shard := shardOf(compressed, s.nodes...)
		for size := range len(shard) {
			require.ErrorAs(t, check(t, assetsOf(s.header, s.spec, s.learner, shard[:size])), &DamageError{}, "%d bytes, compressed %t", size, compressed)
		}
	}
	huge := append(shardOf(false), 0xff, 0xff, 0xff, 0xff)
	require.ErrorContains(t, check(t, assetsOf(s.header, s.spec, s.learner, huge)), "it has a node of 4294967295 bytes")
}

func TestAForestMustBeAmongTheAssetsUnderNamesOfItsOwn(t *testing.T) {
	assets := boosted().assets()
	require.ErrorAs(t, Check(t.Context(), loading(t, nil, ""), assets), &UnknownError{})
	require.ErrorContains(t, Check(t.Context(), loading(t, listed, `file_prefix='../'`), assets), "it is not among the model's assets")
	require.ErrorContains(t, Check(t.Context(), loading(t, append(listed, onlyShard+"_1"), ""), assets), "two forests were saved under the same names")

	assets[specFile].Mode = fs.ModeNamedPipe
	require.ErrorContains(t, check(t, assets), "data_spec.pb: it is not a file")
}

func TestReadingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.Equal(t, context.Canceled, Check(ctx, loading(t, listed, ""), boosted().assets()))
}

// YDF's slow engine cannot serve as a reference for logits, since it writes each into the wrong row.
func TestLogitsStayLogitsOnEveryEngine(t *testing.T) {
	s := boosted()
	s.header, s.learner = append(s.header, message(8, 0)...), append(s.learner, message(9, 1)...)
	d, err := describe(folder{assets: s.assets()})
	require.NoError(t, err)
	for _, slow := range []bool{false, true} {
		r, err := readTrees(t.Context(), folder{assets: s.assets()}, d, engine{slow: slow})
		require.NoError(t, err)
		require.Equal(t, forest.Identity, r.Link)
		require.Equal(t, []string{"logit"}, r.Labels)
	}
}

func TestTheTensorsTakeThePlacesOfTheVendorsFiles(t *testing.T) {
	g, assets := loading(t, listed, "", `output_types={list:{s:"LEAVES"}}`, ""), boosted().assets()
	files, err := Convert(t.Context(), g, assets)
	require.NoError(t, err)
	predicting, numbering := forest.FileName("", false), forest.FileName("", true)
	require.Len(t, files.Added, 2)
	require.Equal(t, memory.Bytes(wordsOf(t, assets)), files.Added[predicting])
	require.NotEqual(t, files.Added[predicting], files.Added[numbering])
	require.Equal(t, listed[1:5], files.Dropped)

	var names []string
	for _, asset := range modelfile.Assets(g.Meta) {
		names = append(names, asset.GetFilename())
	}
	require.Equal(t, []string{"done", predicting, numbering, predicting, numbering, "vocabulary"}, names)
}

func FuzzRead(f *testing.F) {
	for _, s := range []*sample{boosted(), voting()} {
		f.Add(s.header, s.spec, s.learner, shardOf(false, s.nodes...), false)
		f.Add(s.header, s.spec, s.learner, shardOf(true, s.nodes...), true)
	}
	f.Fuzz(func(t *testing.T, header, spec, learner, shard []byte, forLeaves bool) {
		words, files, err := readForest(t.Context(), folder{assets: assetsOf(header, spec, learner, shard)}, forLeaves)
		if err != nil {
			return
		}
		require.Len(t, files, 4)
		requireTrees(t, words)
	})
}

// requireTrees checks what a kernel needs of a forest's tensor to finish: each node has one parent, which comes before it.
func requireTrees(t *testing.T, words []int32) {
	const header = 16
	size, trees, splits, leaves := words[0], words[5], words[6], words[7]
	require.Len(t, words, int(size))
	require.Equal(t, splits+trees, leaves)
	seen := map[int32]bool{}
	visit := func(parent, node int32) {
		require.True(t, !seen[node] && (node > parent && node < splits || node < 0 && ^node < leaves), "node %d under %d", node, parent)
		seen[node] = true
	}
	for i := range splits {
		visit(i, words[header+4*i+2])
		visit(i, words[header+4*i+3])
	}
	for _, root := range words[header+4*splits:][:trees] {
		visit(-1, root)
	}
}
