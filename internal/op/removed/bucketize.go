package removed

import "github.com/opbridge-go/opbridge/internal/op/builder"

func init() {
	builder.Define(builder.Def{
		Family: Family, Name: "BoostedTreesBucketize", RewriteOnly: true, Compiles: true,
		Doc:     "gives each value the index of the first boundary that is not below it, or else of the last.",
		Inputs:  []string{"float_values: num_features * float", "bucket_boundaries: num_features * float"},
		Outputs: []string{"buckets: num_features * int32"},
		Attrs:   []string{"num_features: int >= 0"},
		Compose: bucketizeFeatures,
	})
}

func bucketizeFeatures(g *builder.Graph, in []builder.Value) (buckets []builder.Value) {
	values, boundaries := in[:len(in)/2], in[len(in)/2:]
	if len(boundaries) > 0 {
		// TensorFlow 2.8 checks only the first, and flattens the others.
		g.Require(boundaries[0].HasRank(1), "Buckets should be flat vectors.")
	}
	for i := range values {
		buckets = append(buckets, bucketize(values[i], boundaries[i]))
	}
	return buckets
}

// bucketize makes the same binary search as TensorFlow 2.8 did, so that NaNs and unsorted boundaries give the same
// results.
func bucketize(values, boundaries builder.Value) builder.Value {
	// Whatever the rank, that kernel read only as many values as the first dimension has.
	length := values.Shape().Op("Slice", []int{0}, []int{1})
	row := values.Reshape(-1).Op("Slice", []int{0}, length).Op("ExpandDims", 0)
	found := boundaries.Reshape(-1).Op("ExpandDims", 0).Op("LowerBound", row)
	last := boundaries.Op("Size").Sub(1).AtLeast(0)
	return found.AtMost(last).Reshape(-1)
}
