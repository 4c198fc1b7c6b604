// Package removed composes the stock ops that TensorFlow still defines, but no longer has kernels for.
package removed

import "github.com/opbridge-go/opbridge/internal/op/catalog"

// Family holds those ops. They are never registered: where the runtime lacks the kernel, the model is rewritten.
var Family = &catalog.Family{Name: "removed from TensorFlow", OnDemand: true}
