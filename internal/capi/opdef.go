package capi

import (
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

	inputs := make([]cShape, len(op.Ranks))
	for i, rank := range op.Ranks {
		inputs[i] = own(tf.NewShapeHandle())
		if tf.ShapeInferenceContextGetInput(c, int32(i), inputs[i], s); s.err() == nil && rank != catalog.AnyRank {
			tf.ShapeInferenceContextWithRank(c, inputs[i], int64(rank), inputs[i], s)
		}
		if err := s.err(); err != nil {
			return err
		}
	}
	if op.Shapes == nil {
		tf.ShapeInferenceContextSetUnknownShape(c, s)
	}
	for i, pieces := range op.Shapes {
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
	}
	return s.err()
}
