package opdef

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// TensorFlow aborts the process on a definition that it cannot parse. So specs
// are parsed here, strictly, and TensorFlow sees only what Specs prints.
var (
	opName   = regexp.MustCompile(`^[A-Z]\w*(>[A-Z]\w*)*$`)
	argSpec  = regexp.MustCompile(`^\s*([a-z][a-z0-9_]*)\s*:\s*(?:(\w+)\s*\*\s*)?(\w+)\s*$`)
	attrSpec = regexp.MustCompile(
		`^\s*([A-Za-z]\w*)\s*:\s*(\w+|\{[^}]+\}|list\((?:\w+|\{[^}]+\})\))\s*(?:>=\s*(-?\d{1,18})\s*)?(?:=\s*(.+?))?\s*$`)
	quoted = regexp.MustCompile(`^'([^'\\\x00-\x1f]*)'$`)
	// listItem splits at commas outside quotes.
	listItem = regexp.MustCompile(`(?:'[^']*'|[^,])+`)
)

// Parse reads a definition in the syntax of TensorFlow's REGISTER_OP.
func Parse(name string, inputs, outputs, attrs []string) (*tfpb.OpDef, error) {
	if !IsName(name) {
		return nil, fmt.Errorf("%q is no op name: write it like MyOp or Team>MyOp", name)
	}
	def := &tfpb.OpDef{Name: name}
	var names []string
	for _, spec := range attrs {
		attr, err := parseAttr(spec)
		if err != nil {
			return nil, fmt.Errorf("attribute %q: %w", spec, err)
		}
		def.Attr, names = append(def.Attr, attr), append(names, attr.GetName())
	}
	var args []*tfpb.OpDef_ArgDef
	for _, spec := range slices.Concat(inputs, outputs) {
		arg, err := parseArg(def, spec)
		if err != nil {
			return nil, fmt.Errorf("argument %q: %w", spec, err)
		}
		args, names = append(args, arg), append(names, arg.GetName())
	}
	def.InputArg, def.OutputArg = slices.Clip(args[:len(inputs)]), args[len(inputs):]
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("the name %s is used twice among the inputs, outputs and attributes", name)
		}
	}
	// Defaults are checked last, since parseArg may give an attribute a minimum.
	for _, attr := range def.GetAttr() {
		if value := attr.GetDefaultValue(); value != nil {
			if err := checkValue(attr, value); err != nil {
				return nil, fmt.Errorf("the default is not among the choices: attribute %s %w", attr.GetName(), err)
			}
		}
	}
	return def, nil
}

// IsName reports whether TensorFlow accepts a name for an op.
func IsName(name string) bool { return opName.MatchString(name) }

func typeNamed(name string) (tfpb.DataType, bool) {
	switch name {
	case "resource":
		return tfpb.DataType_DT_RESOURCE, true
	case "variant":
		return tfpb.DataType_DT_VARIANT, true
	}
	return tensor.TypeNamed(name)
}

func parseArg(def *tfpb.OpDef, spec string) (*tfpb.OpDef_ArgDef, error) {
	match := argSpec.FindStringSubmatch(spec)
	if match == nil {
		return nil, errors.New(`want "name: type" or "name: N * type", the name in lower case`)
	}
	arg, kind := &tfpb.OpDef_ArgDef{Name: match[1], NumberAttr: match[2]}, match[3]
	length := Attr(def, arg.GetNumberAttr())
	if arg.GetNumberAttr() != "" && length.GetType() != "int" {
		return nil, fmt.Errorf("%s is no int attribute", arg.GetNumberAttr())
	}
	switch t, isType := typeNamed(kind); {
	case isType:
		arg.Type = t
		def.IsStateful = def.GetIsStateful() || t == tfpb.DataType_DT_RESOURCE
	case Attr(def, kind).GetType() == "type":
		arg.TypeAttr = kind
	case Attr(def, kind).GetType() == "list(type)" && length == nil:
		arg.TypeListAttr, length = kind, Attr(def, kind)
	default:
		return nil, fmt.Errorf("%s is neither a data type nor a type attribute", kind)
	}
	if length.GetMinimum() < 0 {
		return nil, errors.New("the least length of a list cannot be negative")
	}
	if length != nil && !length.GetHasMinimum() {
		length.HasMinimum, length.Minimum = true, 1
	}
	return arg, nil
}

func parseAttr(spec string) (attr *tfpb.OpDef_AttrDef, err error) {
	match := attrSpec.FindStringSubmatch(spec)
	if match == nil {
		return nil, errors.New(`want "name: kind", then perhaps ">= least" and "= default"`)
	}
	attr, least, defaultText := &tfpb.OpDef_AttrDef{Name: match[1]}, match[3], match[4]
	_, isType := tensor.TypeNamed(attr.GetName())
	if _, isEnum := tfpb.DataType_value["DT_"+strings.ToUpper(attr.GetName())]; isType || isEnum {
		return nil, errors.New("an attribute cannot have the name of a data type")
	}
	kind, isList := itemKind(match[2])
	if strings.HasPrefix(kind, "{") {
		kind, attr.AllowedValues, err = parseChoices(kind[1 : len(kind)-1])
		if err != nil {
			return nil, err
		}
	}
	if !slices.Contains([]string{"type", "string", "bool", "int", "float"}, kind) {
		return nil, errors.New("the kind must be type, string, bool, int, float, choices in braces, or a list of one of those")
	}
	attr.Type = kind
	if isList {
		attr.Type = "list(" + kind + ")"
	}
	attr.HasMinimum = least != ""
	attr.Minimum, _ = strconv.ParseInt(least, 10, 64) // 0 if absent
	if attr.GetHasMinimum() && (isList && attr.GetMinimum() < 0 || !isList && kind != "int") {
		return nil, errors.New("only an int has a least value, and a list a least length")
	}
	switch {
	case defaultText == "":
	case !isList:
		attr.DefaultValue, err = parseValue(kind, defaultText)
	case strings.HasPrefix(defaultText, "[") && strings.HasSuffix(defaultText, "]"):
		attr.DefaultValue, err = parseList(kind, defaultText[1:len(defaultText)-1])
	default:
		err = errors.New("the default of a list goes in square brackets")
	}
	return attr, err
}

func parseChoices(text string) (kind string, choices *tfpb.AttrValue, err error) {
	kind = "type"
	if strings.Contains(text, "'") {
		kind = "string"
	}
	choices, err = parseList(kind, text)
	spelled := each(items(choices.GetList()), Format)
	for i, choice := range spelled {
		if slices.Contains(spelled[:i], choice) {
			return "", nil, fmt.Errorf("%s is listed twice", choice)
		}
	}
	if err == nil && len(spelled) == 0 {
		err = errors.New("there are no choices")
	}
	return kind, choices, err
}

func parseList(kind, text string) (*tfpb.AttrValue, error) {
	list := &tfpb.AttrValue_ListValue{}
	for _, item := range listItem.FindAllString(strings.TrimSpace(text), -1) {
		value, err := parseValue(kind, strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		switch kind {
		case "type":
			list.Type = append(list.Type, value.GetType())
		case "string":
			list.S = append(list.S, value.GetS())
		case "bool":
			list.B = append(list.B, value.GetB())
		case "int":
			list.I = append(list.I, value.GetI())
		case "float":
			list.F = append(list.F, value.GetF())
		}
	}
	return tfpb.ListAttr(list), nil
}

func parseValue(kind, text string) (*tfpb.AttrValue, error) {
	switch kind {
	case "type":
		if t, ok := typeNamed(strings.ToLower(strings.TrimPrefix(text, "DT_"))); ok {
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
