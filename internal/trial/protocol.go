package trial

import (
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// The parent starts the child with childVariable set to protocolVersion, and
// sends a request on its standard input. The child answers on file descriptor
// 3, where a library's own printing cannot reach: one empty answer once
// TensorFlow is loaded, then one for each library.
const (
	childVariable   = "OPBRIDGE_TRIAL_CHILD"
	protocolVersion = "1"
	answerFD        = 3
)

// Paths travel as bytes, since JSON strings cannot hold every file name.
type request struct {
	// Runtime is the TensorFlow to open if the child has none linked.
	Runtime []byte
	Version string
	// Libraries holds, for each library, the op libraries that it depends on and then itself.
	Libraries [][][]byte
}

type answer struct {
	// Error is why the child cannot go on, or why TensorFlow refused the library.
	Error string `json:",omitempty"`
	// Parts matches the library's entry in the request.
	Parts []Part `json:",omitempty"`
}

// Part is what one file registers when it is loaded.
type Part struct {
	// Defs is an encoded OpList, and Kernels an encoded KernelList.
	Defs, Kernels []byte
}

// Registrations returns the ops that the file defines, and its kernels.
func (p Part) Registrations() ([]*tfpb.OpDef, []*tfpb.KernelDef, error) {
	var defs tfpb.OpList
	var kernels tfpb.KernelList
	if err := proto.Unmarshal(p.Defs, &defs); err != nil {
		return nil, nil, err
	}
	err := proto.Unmarshal(p.Kernels, &kernels)
	return defs.GetOp(), kernels.GetKernel(), err
}
