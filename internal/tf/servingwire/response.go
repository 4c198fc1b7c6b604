package servingwire

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// A Message knows its size before it is written, so that its buffer is allocated just once.
type Message struct {
	size     int
	appendTo func([]byte) []byte
}

// Encode writes the message.
func (m Message) Encode(charge Charge) ([]byte, error) {
	if err := charge(int64(m.size)); err != nil {
		return nil, err
	}
	var data []byte
	err := memory.Admit(m.size, func() { data = m.appendTo(make([]byte, 0, m.size)) })
	return data, err
}

func raw(data []byte) Message {
	return Message{len(data), func(to []byte) []byte { return append(to, data...) }}
}

// in returns the message as a field of another.
func (m Message) in(number protowire.Number) Message {
	return Message{protowire.SizeTag(number) + protowire.SizeBytes(m.size), func(to []byte) []byte {
		return m.appendTo(appendHeader(to, number, m.size))
	}}
}

func join(fields ...Message) (m Message) {
	for _, f := range fields {
		m.size += f.size
	}
	m.appendTo = func(to []byte) []byte {
		for _, f := range fields {
			to = f.appendTo(to)
		}
		return to
	}
	return m
}

// message encodes the spec for a reply. Version must be set.
func (s Spec) message() Message {
	return raw(appendPart(appendPart(appendPart(nil, 1, s.Name), 2, appendInt(nil, 1, *s.Version)), 3, s.Signature))
}

// PredictResponse returns the reply to a PredictRequest. Each tensor's values go in the list for its type, such as
// float_val. With asContent, all but strings go in tensor_content instead.
func PredictResponse(spec Spec, outputs map[string]tensor.Tensor, asContent bool) Message {
	var fields []Message
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		fields = append(fields, join(raw(appendPart(nil, 1, name)), tensorProto(outputs[name], asContent).in(2)).in(1))
	}
	return join(append(fields, spec.message().in(2))...)
}

func tensorProto(t tensor.Tensor, asContent bool) Message {
	var shape []byte
	for _, size := range t.Shape {
		shape = appendPart(shape, dimField, appendInt(nil, 1, size))
	}
	header := raw(appendPart(appendInt(nil, typeField, int64(t.Type)), shapeField, shape))
	switch own := lists[t.Type]; {
	case t.Len() == 0:
		return header
	case t.Type == tfpb.DataType_DT_STRING:
		return join(header, repeated(own.number, len(t.Strings),
			func(i int) int { return len(t.Strings[i]) }, func(to []byte, i int) []byte { return append(to, t.Strings[i]...) }))
	case asContent:
		return join(header, raw(t.Data).in(contentField))
	case own.kind == protowire.VarintType:
		return join(header, varints(t).in(own.number))
	default:
		return join(header, raw(t.Data).in(own.number))
	}
}

func varints(t tensor.Tensor) (m Message) {
	count, bits := t.Len(), t.Bits
	if tensor.KindOf(t.Type) == tensor.Int {
		bits = func(i int) uint64 { return uint64(t.Int(i)) }
	}
	for i := range count {
		m.size += protowire.SizeVarint(bits(i))
	}
	m.appendTo = func(to []byte) []byte {
		for i := range count {
			to = protowire.AppendVarint(to, bits(i))
		}
		return to
	}
	return m
}

// repeated returns a repeated field of count items, without allocating anything for each.
func repeated(number protowire.Number, count int, size func(i int) int, appendTo func(to []byte, i int) []byte) (m Message) {
	for i := range count {
		m.size += sizeOfPart(size(i))
	}
	m.appendTo = func(to []byte) []byte {
		for i := range count {
			to = appendTo(appendHeader(to, number, size(i)), i)
		}
		return to
	}
	return m
}

// Result is what classifying or regressing gave.
type Result struct {
	Spec     Spec
	Examples int
	// Regressed says that Scores has one float32 for each example. Otherwise Scores and Labels each have Classes
	// elements for each example, or one of the two is empty.
	Regressed bool
	Classes   int
	Scores    tensor.Tensor
	Labels    []string
}

// floatSize is the encoded size of a float field: a tag and four bytes.
const floatSize = 5

func (r *Result) appendScore(to []byte, number protowire.Number, i int) []byte {
	return protowire.AppendFixed32(protowire.AppendTag(to, number, protowire.Fixed32Type), uint32(r.Scores.Bits(i)))
}

// message returns a ClassificationResult or a RegressionResult.
func (r *Result) message() Message {
	if r.Regressed {
		return repeated(1, r.Examples, func(int) int { return floatSize }, func(to []byte, i int) []byte { return r.appendScore(to, 1, i) })
	}
	sizeOfClass := func(i int) (size int) {
		if len(r.Labels) > 0 {
			size += sizeOfPart(len(r.Labels[i]))
		}
		if len(r.Scores.Data) > 0 {
			size += floatSize
		}
		return size
	}
	sizeOfRow := func(row int) (size int) {
		for i := row * r.Classes; i < (row+1)*r.Classes; i++ {
			size += sizeOfPart(sizeOfClass(i))
		}
		return size
	}
	return repeated(1, r.Examples, sizeOfRow, func(to []byte, row int) []byte {
		for i := row * r.Classes; i < (row+1)*r.Classes; i++ {
			if to = appendHeader(to, 1, sizeOfClass(i)); len(r.Labels) > 0 {
				to = appendPart(to, 1, r.Labels[i])
			}
			if len(r.Scores.Data) > 0 {
				to = r.appendScore(to, 2, i)
			}
		}
		return to
	})
}

// Response returns a ClassificationResponse or a RegressionResponse.
func (r *Result) Response() Message { return join(r.message().in(1), r.Spec.message().in(2)) }

// MultiInferenceResponse returns the reply to a MultiInferenceRequest, with the results in the order given.
func MultiInferenceResponse(results []*Result) Message {
	var fields []Message
	for _, r := range results {
		number := protowire.Number(2)
		if r.Regressed {
			number = 3
		}
		fields = append(fields, join(r.Spec.message().in(1), r.message().in(number)).in(1))
	}
	return join(fields...)
}
