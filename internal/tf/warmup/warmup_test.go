package warmup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
)

func checked(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(data), checksum(data))
}

func header(size uint64) []byte { return checked(binary.LittleEndian.AppendUint64(nil, size)) }

func framed(content []byte) []byte { return append(header(uint64(len(content))), checked(content)...) }

func record(t *testing.T, text string) []byte {
	log := &servingpb.PredictionLog{}
	require.NoError(t, prototext.Unmarshal([]byte(text), log))
	content, err := proto.Marshal(log)
	require.NoError(t, err)
	return framed(content)
}

func readAll(file []byte) (requests []Request, err error) {
	for request, failure := range Read(bytes.NewReader(file)) {
		if err = errors.Join(err, failure); failure == nil {
			requests = append(requests, request)
		}
	}
	return requests, err
}

// written returns a file that TensorFlow wrote.
func written(t testing.TB) []byte {
	file, err := os.ReadFile("../../../tests/examples/testdata/requests")
	require.NoError(t, err)
	return file
}

func TestEveryChangedByteIsNoticed(t *testing.T) {
	file := written(t)
	requests, err := readAll(file)
	require.NoError(t, err)
	require.Len(t, requests, 8)
	require.Equal(t, []string{"twice"}, requests[1].Outputs)
	for i := range file {
		file[i] ^= 1
		_, err := readAll(file)
		require.ErrorIs(t, err, errChecksum)
		file[i] ^= 1
	}
}

func TestBadRecordsAndTheLimits(t *testing.T) {
	good := record(t, `predict_log {}`)
	input := func(text string) []byte {
		return record(t, `predict_log {request {inputs {key: "x" value {`+text+`}}}}`)
	}
	long := strings.Repeat("a", 1<<16)
	for want, test := range map[string]struct {
		file []byte
		// requests is how many are read when one good record is appended to the file.
		requests int
	}{
		"a file can have only 1000": {bytes.Repeat(good, maxRecords), maxRecords},
		"the limit is 64 MiB":       {header(1 << 60), 0},
		"it is cut short":           {header(maxRecordBytes), 0},
		"it is no PredictionLog":    {framed([]byte{255}), 1},
		"it is no log of a predict": {record(t, `session_run_log: ""`), 1},
		"it has no examples":        {record(t, `classify_log {}`), 1},
		"it has no tasks":           {record(t, `multi_inference_log {}`), 1},
		"take over 256":             {input(`dtype: DT_FLOAT tensor_shape {dim {size: 100000000000}}`), 1},
		"not that of 2 strings":     {input(`dtype: DT_STRING tensor_shape {dim {size: 2}} tensor_content: "\001\002ab"`), 1},
		"its inputs take over":      {input(`dtype: DT_STRING tensor_shape {dim {size: 5000}} string_val: "` + long + `"`), 1},
		"over 256 MiB": {
			record(t, `regress_log {request {input {example_list_with_context {context: "`+long+`"`+strings.Repeat(` examples: ""`, 5000)+`}}}}`), 1,
		},
	} {
		requests, err := readAll(append(test.file, good...))
		require.ErrorContains(t, err, want)
		require.Len(t, requests, test.requests, want)
	}
}

// FuzzRead also wraps each input in a valid record, since few mutations would get past the checksums.
func FuzzRead(f *testing.F) {
	f.Add(written(f))
	for file := bytes.NewReader(written(f)); file.Len() > 0; {
		content, err := readRecord(file)
		require.NoError(f, err)
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		requests, _ := readAll(append(framed(data), data...))
		for _, request := range requests {
			for _, input := range request.Inputs {
				require.NoError(t, input.Check())
			}
		}
	})
}
