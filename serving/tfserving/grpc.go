package tfserving

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

const (
	predictionService = "tensorflow.serving.PredictionService"
	modelService      = "tensorflow.serving.ModelService"
)

// method is a gRPC method, which takes and returns encoded messages.
type method struct {
	service, name string
	answer        func(r *request, ctx context.Context, message []byte) ([]byte, error)
	// runsModel says that the metrics count it.
	runsModel bool
}

var methods = []method{
	{predictionService, "Predict", (*request).predict, true},
	{predictionService, "Classify", (*request).classify, true},
	{predictionService, "Regress", (*request).regress, true},
	{predictionService, "MultiInference", (*request).multiInference, true},
	{predictionService, "GetModelMetadata", (*request).getModelMetadata, false},
	{modelService, "GetModelStatus", (*request).getModelStatus, false},
	{modelService, "HandleReloadConfigRequest", (*request).reloadConfig, false},
}

func (m method) path() string { return "/" + m.service + "/" + m.name }

// RegisterGRPC adds TensorFlow Serving's PredictionService and ModelService to a gRPC server. Its unary interceptors
// apply, and see each message as an emptypb.Empty that has the bytes as unknown fields.
//
// That server reads a request whole before the limits of Options can apply, and its MaxRecvMsgSize is 4 MiB
// unless it is set. GRPCHandler has neither drawback.
func (s *Server) RegisterGRPC(server grpc.ServiceRegistrar) {
	for _, name := range []string{predictionService, modelService} {
		service := &grpc.ServiceDesc{ServiceName: name, HandlerType: (*any)(nil)}
		for _, m := range methods {
			if m.service == name {
				service.Methods = append(service.Methods, grpc.MethodDesc{MethodName: m.name, Handler: s.handlerOf(m)})
			}
		}
		server.RegisterService(service, s)
	}
}

func (s *Server) handlerOf(m method) grpc.MethodHandler {
	info := &grpc.UnaryServerInfo{Server: s, FullMethod: m.path()}
	return func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		message := &emptypb.Empty{}
		if err := decode(message); err != nil {
			return nil, err
		}
		in, _ := ctx.Value(arrivalKey{}).(*arrival)
		if in == nil {
			in = s.admit(message.ProtoReflect().GetUnknown())
			defer in.share.release()
		}
		handle := func(ctx context.Context, _ any) (any, error) {
			reply, err := s.answer(ctx, m, in)
			if err != nil {
				return nil, status.Error(codeOf(err), messageOf(err))
			}
			return wrap(reply), nil
		}
		if intercept == nil {
			return handle(ctx, nil)
		}
		return intercept(ctx, wrap(in.message), info, handle)
	}
}

// wrap returns a message whose encoding is the given bytes.
func wrap(encoded []byte) *emptypb.Empty {
	message := &emptypb.Empty{}
	message.ProtoReflect().SetUnknown(encoded)
	return message
}

// admit applies the limits to a message that has been read already.
func (s *Server) admit(message []byte) *arrival {
	in := s.newArrival()
	if in.message = message; int64(len(message)) > s.opts.MaxRequestBytes {
		in.err = s.bodyTooLarge()
	} else {
		in.err = in.share.take(overhead + int64(len(message)))
	}
	return in
}

func (s *Server) answer(ctx context.Context, m method, in *arrival) (_ []byte, err error) {
	r := &request{Server: s, share: in.share}
	if m.runsModel {
		defer func() { s.metrics.countRequest(r.model, m.name, "GRPC", in.start, err) }()
	}
	defer s.survive(&err)
	if in.err != nil {
		return nil, in.err
	}
	return m.answer(r, ctx, in.message)
}
