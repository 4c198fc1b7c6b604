package register

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// This program links the binding's protos and ours, and would have panicked at start-up had their names collided.
func TestOurProtosLiveBesideTheBindings(t *testing.T) {
	for _, name := range []protoreflect.FullName{"tensorflow.SavedModel", "opbridge.tfpb.SavedModel"} {
		_, err := protoregistry.GlobalTypes.FindMessageByName(name)
		require.NoError(t, err)
	}
}
