package capi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// DefineOp registers an op's definition under a name, unless that name is taken:
// TensorFlow aborts on a second definition. Calls must not overlap.
func (rt *TensorFlow) DefineOp(name string, def *tfpb.OpDef, rule opdef.ShapeRule) error {
	if rt.OpDef(name) != nil {
		return nil
	}
	builder := tf.NewOpDefinitionBuilder(name)
	inputs, outputs, attrs := opdef.Specs(def)
	for _, spec := range inputs {
		tf.OpDefinitionBuilderAddInput(builder, spec)
	}
	for _, spec := range outputs {
		tf.OpDefinitionBuilderAddOutput(builder, spec)
	}
	for _, spec := range attrs {
		tf.OpDefinitionBuilderAddAttr(builder, spec)
	}
	tf.OpDefinitionBuilderSetIsStateful(builder, def.GetIsStateful())
	// Callbacks are never freed, but a name is defined only once.
	tf.OpDefinitionBuilderSetShapeInferenceFunction(builder, purego.NewCallback(func(c cInference, s cStatus) {
		if err := recovering(func() error { return inferShapes(rule, c, s) }); err != nil {
			s.set(err)
		}
	}))
	return check(func(s cStatus) { tf.RegisterOpDefinition(builder, s) })
}

// inferShapes interprets a shape rule.
func inferShapes(rule opdef.ShapeRule, c cInference, s cStatus) error {
	var handles []cShape
	own := func(shape cShape) cShape {
		handles = append(handles, shape)
		return shape
	}
	defer func() {
		for _, shape := range handles {
			tf.DeleteShapeHandle(shape)
		}
	}()

	// TensorFlow 2.8 refuses to get or set any index but 0, so an input may stay
	// unread (0 here), and an output unknown.
	tf.ShapeInferenceContextSetUnknownShape(c, s)
	inputs := make([]cShape, len(rule.Ranks))
	for i, rank := range rule.Ranks {
		input := own(tf.NewShapeHandle())
		tf.ShapeInferenceContextGetInput(c, int32(i), input, s)
		if s.err() != nil {
			continue
		}
		inputs[i] = input
		if rank != opdef.AnyRank {
			tf.ShapeInferenceContextWithRank(c, input, int64(rank), input, s)
		}
		if err := s.err(); err != nil {
			return err
		}
	}
	tf.SetStatus(s, 0, "")
	for i, pieces := range rule.Shapes {
		if slices.ContainsFunc(pieces, func(p opdef.Piece) bool {
			return p.Input == opdef.UnknownRank || p.Input >= 0 && inputs[p.Input] == 0
		}) {
			continue
		}
		shape := own(tf.ShapeInferenceContextScalar(c))
		for n, piece := range pieces {
			part := own(tf.ShapeInferenceContextVectorFromSize(c, -1))
			if piece.Input != opdef.UnknownDim {
				tf.ShapeInferenceContextSubshape(c, inputs[piece.Input], piece.Begin, piece.End, part, s)
			}
			if err := s.err(); err != nil {
				return err
			}
			if n == 0 {
				shape = part
			} else {
				tf.ShapeInferenceContextConcatenateShapes(c, shape, part, shape, s)
			}
		}
		tf.ShapeInferenceContextSetOutput(c, int32(i), shape, s)
		tf.SetStatus(s, 0, "")
	}
	return nil
}

// LacksShapeFunction reports whether a node's op is defined without one. The C API
// cannot be asked, so the node is imported, on placeholders, into a graph of its own.
func (rt *TensorFlow) LacksShapeFunction(node *tfpb.NodeDef) bool {
	def := rt.OpDef(node.GetOp())
	probe := &tfpb.NodeDef{Name: "probe", Op: node.GetOp(), Attr: opdef.Complete(def, node.GetAttr())}
	nodes := []*tfpb.NodeDef{probe}
	for i, t := range opdef.Types(probe.GetAttr(), def.GetInputArg()...) {
		input := &tfpb.NodeDef{Name: fmt.Sprint("input", i), Op: "Placeholder", Attr: opdef.Attrs{"dtype": tfpb.TypeAttr(t)}}
		probe.Input, nodes = append(probe.Input, input.GetName()), append(nodes, input)
	}
	graph := tf.NewGraph()
	defer tf.DeleteGraph(graph)
	err := graph.load(&tfpb.GraphDef{Node: nodes, Versions: &tfpb.VersionDef{Producer: tfpb.GraphVersion}})
	return err != nil && strings.Contains(err.Error(), "No shape inference function exists")
}
