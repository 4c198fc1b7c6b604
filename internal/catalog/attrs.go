package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// CheckAttr returns an error unless the op has a kernel for an attribute's
// value. The error continues a sentence that starts with the attribute.
func (op *Op) CheckAttr(def *tfpb.OpDef_AttrDef, value *tfpb.AttrValue) error {
	var kind string
	switch value.GetValue().(type) {
	case nil:
		return errors.New("is not set")
	case *tfpb.AttrValue_Type:
		kind = "type"
	case *tfpb.AttrValue_B:
		kind = "bool"
	case *tfpb.AttrValue_I:
		kind = "int"
	case *tfpb.AttrValue_F:
		kind = "float"
	case *tfpb.AttrValue_S:
		kind = "string"
	}
	if kind != def.GetType() {
		return fmt.Errorf("is not a plain %s", def.GetType())
	}
	types, texts := op.Types[def.GetName()], def.GetAllowedValues().GetList().GetS()
	if types != nil && !slices.Contains(types, value.GetType()) ||
		texts != nil && !slices.ContainsFunc(texts, func(s []byte) bool { return string(s) == string(value.GetS()) }) {
		return fmt.Errorf("is %s, which the op does not support", FormatValue(value))
	}
	return nil
}

// Key returns a text that differs for any two sets of the op's attributes.
func (op *Op) Key(attrs Attrs) string {
	key := op.Name()
	for _, attr := range op.Def.GetAttr() {
		key += fmt.Sprintf(" %s=%q", attr.GetName(), FormatValue(attrs[attr.GetName()]))
	}
	return key
}
