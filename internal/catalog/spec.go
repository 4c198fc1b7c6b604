package catalog

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// TensorFlow aborts the process on a definition that it cannot parse. So specs
// are parsed here, strictly, and TensorFlow sees only what Specs prints.
var (
	opName   = regexp.MustCompile(`^[A-Z]\w*(>[A-Z]\w*)*$`)
	argSpec  = regexp.MustCompile(`^\s*([a-z][a-z0-9_]*)\s*:\s*(\w+)\s*$`)
	attrSpec = regexp.MustCompile(`^\s*([A-Za-z]\w*)\s*:\s*(\w+|\{[^}]+\})\s*(?:=\s*(.+?))?\s*$`)
	quoted   = regexp.MustCompile(`^'([^'\\\x00-\x1f]*)'$`)
)

// Parse returns an op with the given definition, in TensorFlow's spec syntax,
// and with a kernel for every allowed type.
func Parse(name string, inputs, outputs, attrs []string) (*Op, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if len(outputs) == 0 {
		return nil, errors.New("an op needs at least one output")
	}
	op := &Op{
		Def:   &tfpb.OpDef{Name: name},
		Ranks: slices.Repeat([]int{AnyRank}, len(inputs)),
		Types: map[string][]tfpb.DataType{},
	}
	var names []string
	for _, spec := range attrs {
		attr, err := parseAttr(spec)
		if err != nil {
			return nil, fmt.Errorf("attribute %q: %w", spec, err)
		}
		if types := attr.GetAllowedValues().GetList().GetType(); types != nil {
			op.Types[attr.GetName()] = types
		}
		op.Def.Attr, names = append(op.Def.Attr, attr), append(names, attr.GetName())
	}
	for i, spec := range slices.Concat(inputs, outputs) {
		arg, err := op.parseArg(spec)
		if err != nil {
			return nil, fmt.Errorf("argument %q: %w", spec, err)
		}
		if names = append(names, arg.GetName()); i < len(inputs) {
			op.Def.InputArg = append(op.Def.InputArg, arg)
		} else {
			op.Def.OutputArg = append(op.Def.OutputArg, arg)
		}
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("the name %s is used twice among the inputs, outputs and attributes", name)
		}
	}
	return op, nil
}

// CheckName returns an error unless TensorFlow accepts name for an op.
func CheckName(name string) error {
	if !opName.MatchString(name) {
		return fmt.Errorf("%q is no op name: write it like MyOp or Team>MyOp", name)
	}
	return nil
}

// Attr returns the definition of an attribute, or nil.
func Attr(def *tfpb.OpDef, name string) *tfpb.OpDef_AttrDef {
	for _, attr := range def.GetAttr() {
		if attr.GetName() == name {
			return attr
		}
	}
	return nil
}

func (op *Op) parseArg(spec string) (*tfpb.OpDef_ArgDef, error) {
	match := argSpec.FindStringSubmatch(spec)
	if match == nil {
		return nil, errors.New(`want "name: type", the name in lower case`)
	}
	if t, ok := tensor.TypeNamed(match[2]); ok {
		return &tfpb.OpDef_ArgDef{Name: match[1], Type: t}, nil
	}
	if Attr(op.Def, match[2]).GetType() != "type" {
		return nil, fmt.Errorf("%s is neither a data type nor a type attribute", match[2])
	}
	return &tfpb.OpDef_ArgDef{Name: match[1], TypeAttr: match[2]}, nil
}

func parseAttr(spec string) (*tfpb.OpDef_AttrDef, error) {
	match := attrSpec.FindStringSubmatch(spec)
	if match == nil {
		return nil, errors.New(`want "name: kind" or "name: kind = default"; lists are not supported`)
	}
	attr := &tfpb.OpDef_AttrDef{Name: match[1], Type: match[2]}
	_, isType := tensor.TypeNamed(attr.GetName())
	if _, isEnum := tfpb.DataType_value["DT_"+strings.ToUpper(attr.GetName())]; isType || isEnum {
		return nil, errors.New("an attribute cannot have the name of a data type")
	}
	var allowed []string
	if choices, ok := strings.CutPrefix(attr.GetType(), "{"); ok {
		attr.Type, attr.AllowedValues = "type", tfpb.ListAttr(&tfpb.AttrValue_ListValue{})
		if strings.Contains(choices, "'") {
			attr.Type = "string"
		}
		list := attr.GetAllowedValues().GetList()
		for choice := range strings.SplitSeq(strings.TrimSuffix(choices, "}"), ",") {
			value, err := parseValue(attr.GetType(), strings.TrimSpace(choice))
			if err != nil {
				return nil, err
			}
			if slices.Contains(allowed, FormatValue(value)) {
				return nil, fmt.Errorf("%s is listed twice", strings.TrimSpace(choice))
			}
			if allowed = append(allowed, FormatValue(value)); attr.GetType() == "type" {
				list.Type = append(list.Type, value.GetType())
			} else {
				list.S = append(list.S, value.GetS())
			}
		}
	}
	if !slices.Contains([]string{"type", "string", "bool", "int", "float"}, attr.GetType()) {
		return nil, errors.New("the kind must be type, string, bool, int, float, or choices in braces")
	}
	if match[3] == "" {
		return attr, nil
	}
	var err error
	if attr.DefaultValue, err = parseValue(attr.GetType(), match[3]); err != nil {
		return nil, err
	}
	if allowed != nil && !slices.Contains(allowed, FormatValue(attr.GetDefaultValue())) {
		return nil, errors.New("the default is not among the choices")
	}
	return attr, nil
}

func parseValue(kind, text string) (*tfpb.AttrValue, error) {
	switch kind {
	case "type":
		if t, ok := tensor.TypeNamed(strings.ToLower(strings.TrimPrefix(text, "DT_"))); ok {
			return tfpb.TypeAttr(t), nil
		}
	case "string":
		if match := quoted.FindStringSubmatch(text); match != nil {
			return tfpb.StringAttr(match[1]), nil
		}
	case "bool":
		if text == "true" || text == "false" {
			return tfpb.BoolAttr(text == "true"), nil
		}
	case "int":
		if i, err := strconv.ParseInt(text, 10, 64); err == nil {
			return tfpb.IntAttr(i), nil
		}
	case "float":
		if f, err := strconv.ParseFloat(text, 32); err == nil && !math.IsNaN(f-f) {
			return tfpb.FloatAttr(float32(f)), nil
		}
	}
	return nil, fmt.Errorf("%s is no valid %s", text, kind)
}

// FormatValue spells a scalar attribute as a spec does.
func FormatValue(value *tfpb.AttrValue) string {
	switch v := value.GetValue().(type) {
	case *tfpb.AttrValue_Type:
		return v.Type.String()
	case *tfpb.AttrValue_B:
		return strconv.FormatBool(v.B)
	case *tfpb.AttrValue_I:
		return strconv.FormatInt(v.I, 10)
	case *tfpb.AttrValue_F:
		return strconv.FormatFloat(float64(v.F), 'g', -1, 32)
	default:
		return "'" + string(value.GetS()) + "'"
	}
}

// Specs returns the definition in the syntax that TensorFlow's builder takes.
func (op *Op) Specs() (inputs, outputs, attrs []string) {
	args := func(defs []*tfpb.OpDef_ArgDef) (specs []string) {
		for _, arg := range defs {
			kind := arg.GetTypeAttr()
			if kind == "" {
				kind = tensor.SpecName(arg.GetType())
			}
			specs = append(specs, arg.GetName()+": "+kind)
		}
		return specs
	}
	for _, attr := range op.Def.GetAttr() {
		var choices []string
		for _, t := range attr.GetAllowedValues().GetList().GetType() {
			choices = append(choices, tensor.SpecName(t))
		}
		for _, s := range attr.GetAllowedValues().GetList().GetS() {
			choices = append(choices, "'"+string(s)+"'")
		}
		spec := attr.GetName() + ": " + attr.GetType()
		if choices != nil {
			spec = attr.GetName() + ": {" + strings.Join(choices, ", ") + "}"
		}
		if attr.GetDefaultValue() != nil {
			spec += " = " + FormatValue(attr.GetDefaultValue())
		}
		attrs = append(attrs, spec)
	}
	return args(op.Def.GetInputArg()), args(op.Def.GetOutputArg()), attrs
}
