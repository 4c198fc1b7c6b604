//go:build linked

package forest_test

// With this tag the tests run on the kernels that are linked in; see `make linked`.
import _ "github.com/opbridge-go/opbridge/cops/linked"
