package checkpoint

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/golang/snappy"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// program is a graph for TensorFlow to run.
type program struct{ nodes []*tfpb.NodeDef }

type attrs = map[string]*tfpb.AttrValue

func (g *program) node(op string, with attrs, inputs ...string) string {
	name := fmt.Sprint("n", len(g.nodes))
	g.nodes = append(g.nodes, &tfpb.NodeDef{Name: name, Op: op, Input: inputs, Attr: with})
	return name
}

func (g *program) constant(value tensor.Tensor, after ...string) string {
	return g.node("Const", attrs{"dtype": tfpb.TypeAttr(value.Type), "value": tfpb.TensorAttr(value.Proto())}, after...)
}

func (g *program) scalar(s string, after ...string) string {
	return g.constant(tensor.Tensor{Type: text, Strings: []string{s}}, after...)
}

func (g *program) vector(list []string) string {
	return g.constant(tensor.Tensor{Type: text, Shape: []int64{int64(len(list))}, Strings: list})
}

// step returns a function that runs the graph.
func (g *program) step(t *testing.T, fetches ...string) func() ([]tensor.Tensor, error) {
	runtime, err := capi.Open()
	require.NoError(t, err)
	session, err := runtime.NewSession(&tfpb.GraphDef{Node: g.nodes, Versions: &tfpb.VersionDef{Producer: tfpb.GraphVersion}}, nil, nil)
	require.NoError(t, err)
	t.Cleanup(session.Close)
	step, err := session.Step(nil, fetches)
	require.NoError(t, err)
	return func() ([]tensor.Tensor, error) { return step.Run(nil) }
}

// spec returns a part as SaveV2 and RestoreV2 take it, such as "4 6 0,2:-". With dashes, a whole dimension is written
// "-".
func (p part) spec(dashes bool) string {
	if slices.Equal(p.slice, whole(p.Shape)) {
		return ""
	}
	var extents []string
	for dim, extent := range p.slice {
		if dashes && extent.Length == p.Shape[dim] {
			extents = append(extents, "-")
		} else {
			extents = append(extents, fmt.Sprint(extent.Start, ",", extent.Length))
		}
	}
	return strings.Trim(fmt.Sprint(p.Shape), "[]") + " " + strings.Join(extents, ":")
}

// partsNode adds SaveV2 or RestoreV2.
func (g *program) partsNode(op, prefix string, parts []part, dashes bool, values ...string) string {
	var names, specs []string
	var types []tfpb.DataType
	for _, p := range parts {
		names, specs, types = append(names, p.Name), append(specs, p.spec(dashes)), append(types, p.Type)
	}
	return g.node(op, attrs{"dtypes": tfpb.TypesAttr(types)}, append([]string{g.scalar(prefix), g.vector(names), g.vector(specs)}, values...)...)
}

// saveWithTF saves each shard and merges them, as TensorFlow's savers do, and returns the prefix.
func (s *sample) saveWithTF(t *testing.T, dashes bool) string {
	g, prefix := &program{}, t.TempDir()+"/variables"
	var prefixes, saves []string
	for i, parts := range s.shards {
		var values []string
		for _, p := range parts {
			values = append(values, g.constant(p.value))
		}
		prefixes = append(prefixes, fmt.Sprint(prefix, "-part", i))
		saves = append(saves, "^"+g.partsNode("SaveV2", prefixes[i], parts, dashes, values...))
	}
	merge := g.node("MergeV2Checkpoints", attrs{"delete_old_dirs": tfpb.BoolAttr(false)}, append([]string{g.vector(prefixes), g.scalar(prefix)}, saves...)...)
	_, err := g.step(t, g.scalar("done", "^"+merge))()
	require.NoError(t, err)
	return prefix
}

// restorer returns a function that has TensorFlow restore some parts.
func restorer(t *testing.T, prefix string, parts []part) func() ([]tensor.Tensor, error) {
	g := &program{}
	restore := g.partsNode("RestoreV2", prefix, parts, false)
	var fetches []string
	for i, p := range parts {
		output := fmt.Sprint(restore, ":", i)
		if tensor.KindOf(p.Type) == tensor.Opaque { // quantised
			plain, _ := tensor.TypeNamed(fmt.Sprint("int", 8*elementSize(p.Type)))
			output = g.node("Bitcast", attrs{"T": tfpb.TypeAttr(p.Type), "type": tfpb.TypeAttr(plain)}, output)
		}
		fetches = append(fetches, output)
	}
	return g.step(t, fetches...)
}

func requireRestores(t *testing.T, prefix string, parts []part) {
	got, err := restorer(t, prefix, parts)()
	require.NoError(t, err)
	for i, p := range parts {
		requireSame(t, p.value, got[i], p.Name)
	}
}

func wholePart(name string, value tensor.Tensor) part {
	return part{Entry{name, value.Type, value.Shape}, whole(value.Shape), value}
}

// sampleCount is how many random checkpoints to exchange with TensorFlow.
func sampleCount() uint64 {
	if testing.Short() {
		return 6
	}
	return 20
}

func TestWeReadWhatTensorFlowWrites(t *testing.T) {
	for seed := range sampleCount() {
		s := newSample(seed)
		s.requireHolds(t, s.saveWithTF(t, seed%2 == 0))
	}
}

func TestTensorFlowRestoresWhatWeWrite(t *testing.T) {
	for seed := range sampleCount() {
		s := newSample(seed)
		prefix, parts := s.write(t), slices.Concat(s.shards...)
		s.requireHolds(t, prefix)
		// TensorFlow puts slices together only for some types.
		for name, value := range s.tensors {
			if value.Type == float || value.Type == tfpb.DataType_DT_INT64 || value.Type == tfpb.DataType_DT_COMPLEX128 {
				parts = append(parts, wholePart(name, value))
			}
		}
		requireRestores(t, prefix, parts)
	}
}

func TestAnIndexOfManyBlocksAndTensorsOfManyBuffers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	s := &sample{tensors: map[string]tensor.Tensor{}, shards: make([][]part, 1)}
	add := func(name string, dtype tfpb.DataType, depth int, shape ...int64) {
		s.tensors[name] = randomTensor(random, dtype, shape)
		for _, slice := range split(random, whole(shape), depth) {
			s.shards[0] = append(s.shards[0], part{Entry{name, dtype, shape}, slice, cut(s.tensors[name], slice)})
		}
	}
	for i := range 200 {
		add(fmt.Sprint(i, strings.Repeat("/long", 800)), float, 0)
	}
	add("numbers", float, 3, 700, 900)
	add("strings", text, 1, 30_000)
	s.requireHolds(t, s.saveWithTF(t, false))
	requireRestores(t, s.write(t), s.shards[0])
}

func TestWeRefuseDamageExactlyWhenTensorFlowDoes(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(4) {
		s, random := newSample(seed), rand.New(rand.NewPCG(seed, 1))
		prefix := s.saveWithTF(t, false)
		restore := restorer(t, prefix, slices.Concat(s.shards...))
		files, _ := filepath.Glob(prefix + ".*")
		for range 100 {
			path := files[random.IntN(len(files))]
			intact, err := os.ReadFile(path)
			require.NoError(t, err)
			damaged, at := bytes.Clone(intact), random.IntN(len(intact))
			kind := random.IntN(8)
			switch kind {
			case 0:
				damaged = damaged[:at]
			case 1:
				damaged = append(damaged, 0)
			case 2, 3: // an index ends with parts that nothing reads
				at = max(0, len(intact)-1-random.IntN(100))
				fallthrough
			default:
				damaged[at] ^= 1 << random.IntN(8)
			}
			require.NoError(t, os.WriteFile(path, damaged, 0o644))
			_, theirs := restore()
			ours := check(t, prefix)
			require.Equal(t, theirs == nil, ours == nil, "seed %d, damage %d at %d of %s:\n%v\n%v", seed, kind, at, path, theirs, ours)
			if verdicts[ours == nil]++; ours != nil {
				require.True(t, strings.HasPrefix(ours.Error(), filepath.Base(path)+" "), ours)
			}
			require.NoError(t, os.WriteFile(path, intact, 0o644))
		}
	}
	require.Greater(t, min(verdicts[true], verdicts[false]), 20)
}

func TestSlicesThatOverlapOrLeaveAGap(t *testing.T) {
	value := tensor.FromInts(tfpb.DataType_DT_INT64, []int64{1, 2, 3, 4, 5}, 5)
	sliced := func(extents ...Extent) (prefix string, parts []part) {
		for _, extent := range extents {
			parts = append(parts, part{Entry{"v", value.Type, value.Shape}, Slice{extent}, cut(value, Slice{extent})})
		}
		return (&sample{shards: [][]part{parts}}).saveWithTF(t, false), parts
	}
	prefix, parts := sliced(Extent{0, 2}, Extent{3, 2})
	requireRestores(t, prefix, parts)
	require.NoError(t, check(t, prefix))
	_, err := open(t, prefix).Tensor(t.Context(), "v")
	require.EqualError(t, err, `variables.index has only 4 of the 5 elements of tensor "v"`)

	prefix, parts = sliced(Extent{0, 3}, Extent{2, 2})
	_, err = restorer(t, prefix, parts)()
	require.ErrorContains(t, err, "Overlapping slices")
	require.EqualError(t, check(t, prefix), `variables.index is not valid: slices of tensor "v" overlap`)
}

// No tested TensorFlow writes an index compressed with Snappy, but each can read one.
func TestASnappyIndex(t *testing.T) {
	s := newSample(3)
	prefix := s.write(t)
	require.NoError(t, os.WriteFile(indexPath(prefix), sealed(snappy.Encode(nil, blockOf(t, prefix)), snappyCompressed), 0o644))
	requireRestores(t, prefix, slices.Concat(s.shards...))
	s.requireHolds(t, prefix)
}

func TestACheckpointFromABigEndianMachineWithPadding(t *testing.T) {
	s := &sample{tensors: map[string]tensor.Tensor{}}
	all := records{}
	var data []byte
	var parts []part
	add := func(value tensor.Tensor, stored, checksummed []byte) {
		name := value.Type.String()
		s.tensors[name], parts = value, append(parts, wholePart(name, value))
		all[name] = &tfpb.BundleEntryProto{
			Dtype: value.Type, Shape: tfpb.Shape(value.Shape), Offset: int64(len(data)), Size: int64(len(stored)), Crc32C: mask(extend(0, checksummed)),
		}
		data = append(append(data, stored...), "padding"...) // as for alignment
	}
	stored := []byte{1, 2, 3, 4, 5, 6, 7, 8}
	add(tensor.Tensor{Type: tfpb.DataType_DT_UINT8, Shape: []int64{8}, Data: stored}, stored, stored)
	add(tensor.Tensor{Type: tfpb.DataType_DT_HALF, Shape: []int64{4}, Data: []byte{2, 1, 4, 3, 6, 5, 8, 7}}, stored, stored)
	add(tensor.Tensor{Type: tfpb.DataType_DT_COMPLEX64, Shape: []int64{1}, Data: []byte{4, 3, 2, 1, 8, 7, 6, 5}}, stored, stored)
	add(tensor.Tensor{Type: tfpb.DataType_DT_INT64, Shape: []int64{1}, Data: []byte{8, 7, 6, 5, 4, 3, 2, 1}}, stored, stored)
	length := []byte{0, 0, 0, 2}
	rest := append(binary.BigEndian.AppendUint32(nil, mask(extend(0, length))), "hi"...)
	add(tensor.Tensor{Type: text, Shape: []int64{1}, Strings: []string{"hi"}}, append([]byte{2}, rest...), append(length, rest...))

	prefix := t.TempDir() + "/variables"
	index, err := encodeIndex(&tfpb.BundleHeaderProto{NumShards: 1, Endianness: tfpb.BundleHeaderProto_BIG}, all)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(indexPath(prefix), index, 0o644))
	require.NoError(t, os.WriteFile(shardPath(prefix, 0, 1), data, 0o644))
	requireRestores(t, prefix, parts)
	s.requireHolds(t, prefix)
}
