package capi

import (
	"slices"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/internal/catalog"
)

// DefineOp registers an op's definition under a name, unless that name is taken:
// TensorFlow aborts on a second definition. Calls must not overlap.
func (rt *Runtime) DefineOp(name string, op *catalog.Op) error {
	if rt.OpDef(name) != nil {
		return nil
	}
	builder := tf.NewOpDefinitionBuilder(name)
	inputs, outputs, attrs := op.Specs()
	for _, spec := range inputs {
		tf.OpDefinitionBuilderAddInput(builder, spec)
	}
	for _, spec := range outputs {
		tf.OpDefinitionBuilderAddOutput(builder, spec)
	}
	for _, spec := range attrs {
		tf.OpDefinitionBuilderAddAttr(builder, spec)
	}
	tf.OpDefinitionBuilderSetIsStateful(builder, op.Def.GetIsStateful())
	// Callbacks are never freed, but a name is defined only once.
	tf.OpDefinitionBuilderSetShapeInferenceFunction(builder, purego.NewCallback(func(c cInference, s cStatus) {
		if err := recovering(func() error { return inferShapes(op, c, s) }); err != nil {
			s.set(err)
		}
	}))
	return check(func(s cStatus) { tf.RegisterOpDefinition(builder, s) })
}

// inferShapes interprets an op's shape rule, as the kernel library does.
func inferShapes(op *catalog.Op, c cInference, s cStatus) error {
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
	inputs := make([]cShape, len(op.Ranks))
	for i, rank := range op.Ranks {
		input := own(tf.NewShapeHandle())
		if tf.ShapeInferenceContextGetInput(c, int32(i), input, s); s.err() != nil {
			continue
		}
		if inputs[i] = input; rank != catalog.AnyRank {
			tf.ShapeInferenceContextWithRank(c, input, int64(rank), input, s)
		}
		if err := s.err(); err != nil {
			return err
		}
	}
	tf.SetStatus(s, 0, "")
	for i, pieces := range op.Shapes {
		if slices.ContainsFunc(pieces, func(p catalog.Piece) bool { return p.Input != catalog.UnknownDim && inputs[p.Input] == 0 }) {
			continue
		}
		shape := own(tf.ShapeInferenceContextScalar(c))
		for n, piece := range pieces {
			part := own(tf.ShapeInferenceContextVectorFromSize(c, -1))
			if piece.Input != catalog.UnknownDim {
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
