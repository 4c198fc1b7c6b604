package tfserving

import (
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/serving"
)

func (r *request) status(spec servingwire.Spec) (*servingpb.GetModelStatusResponse, error) {
	if spec.Name == "" {
		return nil, errNoName
	}
	statuses, err := r.models.Status(serving.Ref{Name: spec.Name, Version: spec.Version, Label: spec.Label})
	response := &servingpb.GetModelStatusResponse{}
	for _, status := range statuses {
		response.ModelVersionStatus = append(response.ModelVersionStatus, &servingpb.ModelVersionStatus{
			Version: status.Version, Status: loadStatus(status),
			State: servingpb.ModelVersionStatus_State(servingpb.ModelVersionStatus_State_value[string(status.State)]),
		})
	}
	return response, err
}

func loadStatus(status serving.Status) *servingpb.StatusProto {
	if status.Err == nil {
		return &servingpb.StatusProto{}
	}
	code, message := codeOf(status.Err), status.Err.Error()
	switch {
	case errors.Is(status.Err, savedmodel.ErrChanged):
		code = codes.Unavailable
	case errors.Is(status.Err, abi.DamagedModel):
		code = codes.DataLoss
	case code == codes.InvalidArgument:
		code = codes.FailedPrecondition
	}
	return &servingpb.StatusProto{ErrorCode: servingpb.StatusProto_Code(code), ErrorMessage: strings.ToValidUTF8(message, "?")}
}

// signaturesField is the only kind of metadata that TensorFlow Serving defines.
const signaturesField = "signature_def"

// metadata returns a version's signatures, and a spec that names that version.
func (r *request) metadata(spec servingwire.Spec) (*servingpb.ModelSpec, *servingpb.SignatureDefMap, error) {
	lease, err := r.acquire(spec)
	if err != nil {
		return nil, nil, err
	}
	defer lease.Release()
	core, err := lease.Model.Info().Core()
	if err != nil {
		return nil, nil, err
	}
	signatures := &servingpb.SignatureDefMap{SignatureDef: map[string]*tfpb.SignatureDef{}}
	for key, signature := range core.Signatures {
		signatures.SignatureDef[key] = signature.SignatureDef
	}
	version := &servingpb.ModelSpec_Version{Version: wrapperspb.Int64(lease.Version)}
	return &servingpb.ModelSpec{Name: spec.Name, VersionChoice: version}, signatures, nil
}
