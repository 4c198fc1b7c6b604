package graphtest

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// slot is a field of a message.
type slot struct {
	protoreflect.Message
	field protoreflect.FieldDescriptor
}

// slotsOf adds the fields that are set, in a fixed order.
func slotsOf(slots []slot, m protoreflect.Message) []slot {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !m.Has(field) || field.Name() == "meta_info_def" {
			continue
		}
		slots = append(slots, slot{m, field})
		switch value := m.Get(field); {
		case field.IsMap() && field.MapValue().Message() != nil:
			var keys []protoreflect.MapKey
			for key := range value.Map().Range {
				keys = append(keys, key)
			}
			slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return cmp.Compare(a.String(), b.String()) })
			for _, key := range keys {
				slots = slotsOf(slots, value.Map().Get(key).Message())
			}
		case field.IsMap() || field.Message() == nil:
		case field.IsList():
			for j := range value.List().Len() {
				slots = slotsOf(slots, value.List().Get(j).Message())
			}
		default:
			slots = slotsOf(slots, value.Message())
		}
	}
	return slots
}

// Damage clears some fields of a model, and gives others numbers out of range or the value of the same field elsewhere.
func Damage(meta *tfpb.MetaGraphDef, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	byField := map[protoreflect.FieldDescriptor][]slot{}
	var fields []protoreflect.FieldDescriptor
	for _, s := range slotsOf(nil, meta.ProtoReflect()) {
		if byField[s.field] == nil {
			fields = append(fields, s.field)
		}
		byField[s.field] = append(byField[s.field], s)
	}
	for range 1 + random.IntN(30) {
		field := fields[random.IntN(len(fields))]
		slots, number := byField[field], []int32{-1, 0, 1, 300, 1 << 30}[random.IntN(5)]
		to, from := slots[random.IntN(len(slots))], slots[random.IntN(len(slots))]
		switch way := random.IntN(4); {
		case way == 0 && len(slots) > 1:
			to.Clear(field)
		case field.IsList() && to.Has(field):
			to.Mutable(field).List().Truncate(to.Get(field).List().Len() - 1)
			if from.Has(field) && field.Message() == nil {
				to.Mutable(field).List().Append(from.Get(field).List().Get(0))
			}
		case field.IsList() || field.Message() != nil:
		case way == 1 && field.Kind() == protoreflect.Int32Kind:
			to.Set(field, protoreflect.ValueOfInt32(number))
		case way == 1 && (field.Kind() == protoreflect.Int64Kind || field.Kind() == protoreflect.Sint64Kind):
			to.Set(field, protoreflect.ValueOfInt64(int64(number)))
		default:
			to.Set(field, from.Get(field))
		}
	}
}
