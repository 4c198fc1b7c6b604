package tfserving

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/example"
	"github.com/opbridge-go/opbridge/internal/tf/servingjson"
	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
)

// protoJSON marshals as TensorFlow Serving prints a message.
type protoJSON struct{ proto.Message }

func (p protoJSON) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(p.Message)
}

func (r *request) statusJSON(spec servingwire.Spec) (servingjson.Reply, error) {
	response, err := r.status(spec)
	return jsonReply(protoJSON{response}), err
}

func (r *request) metadataJSON(spec servingwire.Spec) (servingjson.Reply, error) {
	named, signatures, err := r.metadata(spec)
	return jsonReply(map[string]any{
		"model_spec": protoJSON{named}, "metadata": map[string]json.Marshaler{signaturesField: protoJSON{signatures}},
	}), err
}

// post answers predict, classify or regress.
func (r *request) post(w http.ResponseWriter, posted *http.Request, spec servingwire.Spec, api string) (reply servingjson.Reply, err error) {
	start := time.Now()
	defer func() { r.metrics.countRequest(r.model, api, "REST", start, err) }()
	defer r.survive(&err)
	body, err := r.readBody(posted)
	if err != nil {
		return nil, err
	}
	r.arrived = true
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	lease, err := r.acquire(spec)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	asked, err := servingjson.Read(memory.String(body))
	if err != nil {
		return nil, err
	}
	spec.Signature = asked.Signature
	t, err := targetOf(lease, spec, codes.InvalidArgument)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(posted.Context(), r.opts.RESTTimeout)
	defer cancel()
	if api == "predict" {
		reply, err = r.predictJSON(ctx, t, asked)
	} else {
		reply, err = r.inferJSON(ctx, t, "tensorflow/serving/"+api, asked)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errorf(codes.DeadlineExceeded, "the call did not end within the server's timeout of %v", r.opts.RESTTimeout)
	}
	return reply, err
}

func (r *request) readBody(posted *http.Request) ([]byte, error) {
	if err := r.share.take(overhead); err != nil {
		return nil, err
	}
	body, size, err := r.unpack(posted.Body, posted.ContentLength, posted.Header.Get("Content-Encoding"))
	if err != nil {
		return nil, err
	}
	return r.readAll(transform.NewReader(body, unicode.BOMOverride(transform.Nop)), size, r.share)
}

func (r *request) predictJSON(ctx context.Context, t *target, asked *servingjson.Request) (servingjson.Reply, error) {
	forms := make(servingjson.Forms, len(t.Inputs))
	for name, input := range t.Inputs {
		dtype, plain := tensor.TypeNamed(input.Type)
		if !plain {
			return nil, errorf(codes.Unimplemented, "input %q is of type %s, which JSON cannot hold: export a signature without it", name, input.Type)
		}
		forms[name] = tensorfile.Form{Type: dtype, Shape: input.Shape, RaggedRank: input.RaggedRank, Sparse: input.Sparse}
	}
	inputs, err := asked.Inputs(forms, r.share.takeForInput)
	if err != nil {
		return nil, t.explain(err)
	}
	outputs, err := r.call(ctx, "Predict", t, inputs)
	if err != nil {
		return nil, err
	}
	return servingjson.Predictions(outputs, asked.ByRows())
}

func (r *request) inferJSON(ctx context.Context, t *target, method string, asked *servingjson.Request) (servingjson.Reply, error) {
	task, err := t.taskFor(method)
	if err != nil {
		return nil, err
	}
	types := example.Types{}
	for _, feature := range t.Inputs[task.input].Features {
		types[feature.Name] = feature.Type
	}
	examples, err := asked.Examples(types, r.share.takeForInput)
	if err != nil {
		return nil, t.explain(err)
	}
	result, err := r.infer(ctx, task, examples)
	if err != nil {
		return nil, err
	}
	return servingjson.Results(result), nil
}
