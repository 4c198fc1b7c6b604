package tfserving

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/serving"
)

// decode unmarshals a request that holds no tensor. It charges the budget a hundred times the size, as generated code can
// take that much.
func (r *request) decode(message []byte, into proto.Message) error {
	if err := r.share.take(100 * int64(len(message))); err != nil {
		return err
	} else if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(message, into); err != nil {
		return unreadable(err)
	}
	return nil
}

func specOf(spec *servingpb.ModelSpec) servingwire.Spec {
	own := servingwire.Spec{Name: spec.GetName(), Label: spec.GetVersionLabel()}
	if version := spec.GetVersion(); version != nil {
		own.Version = &version.Value
	}
	return own
}

func (r *request) getModelStatus(_ context.Context, message []byte) ([]byte, error) {
	asked := &servingpb.GetModelStatusRequest{}
	if err := r.decode(message, asked); err != nil {
		return nil, err
	}
	response, err := r.status(specOf(asked.GetModelSpec()))
	if err != nil {
		return nil, err
	}
	return proto.Marshal(response)
}

func (r *request) getModelMetadata(_ context.Context, message []byte) ([]byte, error) {
	asked := &servingpb.GetModelMetadataRequest{}
	if err := r.decode(message, asked); err != nil {
		return nil, err
	} else if !slices.Equal(slices.Compact(asked.GetMetadataField()), []string{signaturesField}) {
		return nil, fmt.Errorf("metadata_field must be %q", signaturesField)
	}
	spec, signatures, err := r.metadata(specOf(asked.GetModelSpec()))
	if err != nil {
		return nil, err
	}
	packed := &anypb.Any{TypeUrl: "type.googleapis.com/tensorflow.serving.SignatureDefMap"}
	if packed.Value, err = proto.Marshal(signatures); err != nil {
		return nil, err
	} else if err := r.share.take(int64(len(packed.GetValue()))); err != nil {
		return nil, err
	}
	return proto.Marshal(&servingpb.GetModelMetadataResponse{ModelSpec: spec, Metadata: map[string]*anypb.Any{signaturesField: packed}})
}

// reloadConfig waits for the loads, as TensorFlow Serving does. The config holds even if some fail.
func (r *request) reloadConfig(ctx context.Context, message []byte) ([]byte, error) {
	if !r.opts.AllowReload {
		return nil, errorf(codes.PermissionDenied, "HandleReloadConfigRequest is off, since it lets a client load any path: "+
			"start opbridge serve with --allow_reload_config, or have it poll its config file")
	}
	asked := &servingpb.ReloadConfigRequest{}
	if err := r.decode(message, asked); err != nil {
		return nil, err
	}
	models, err := modelsOf(asked.GetConfig(), ".")
	if err == nil {
		err = r.models.Configure(models...)
	}
	if err != nil {
		return nil, fmt.Errorf("the config is refused: %w", err)
	}
	r.opts.Logger.Info("opbridge: a client has replaced the config", "models", len(models))
	if err := r.models.Wait(ctx); err != nil {
		return nil, err
	}
	for _, model := range models {
		err = errors.Join(err, r.checkMet(model))
	}
	if err != nil {
		return nil, errorf(codes.FailedPrecondition, "the config is kept, but is not met yet: %v", err)
	}
	return proto.Marshal(&servingpb.ReloadConfigResponse{Status: &servingpb.StatusProto{}})
}

// checkMet returns nil if a model serves the versions that its config names, and none that it should have retired.
func (s *Server) checkMet(model serving.Model) error {
	refs := []serving.Ref{{Name: model.Name}}
	for _, version := range slices.AppendSeq(slices.Clone(model.Specific), maps.Values(model.Labels)) {
		refs = append(refs, serving.Ref{Name: model.Name, Version: &version})
	}
	for _, ref := range refs {
		lease, err := s.models.Acquire(ref)
		if err != nil {
			return err
		}
		lease.Release()
	}
	statuses, err := s.models.Status(refs[0])
	if slices.ContainsFunc(statuses, func(s serving.Status) bool { return s.State == serving.Available && s.Err != nil }) {
		for _, status := range statuses {
			if status.Err != nil {
				err = errors.Join(err, fmt.Errorf("version %d of model %q: %w", status.Version, model.Name, status.Err))
			}
		}
	}
	return err
}
