package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/savedmodel"
)

type object = map[string]any

// routes answers every error as {"error": …}.
func routes(model *inference.Model) http.Handler {
	version := filepath.Base(model.Info().SourceDir)
	if _, err := strconv.ParseUint(version, 10, 63); err != nil {
		version = "1"
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var answer any
		var err error
		base := "/v1/models/" + *name
		switch r.Method + " " + strings.Replace(r.URL.Path, base+"/versions/"+version, base, 1) {
		case "GET " + base:
			state := object{"version": version, "state": "AVAILABLE", "status": object{"error_code": "OK", "error_message": ""}}
			answer = object{"model_version_status": []object{state}}
		case "GET " + base + "/metadata":
			answer = metadata(model.Info(), version)
		case "POST " + base + ":predict":
			var body []byte
			body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, *maxBytes))
			if err == nil {
				answer, err = predict(r.Context(), model, body)
			}
		case "GET /opbridge/report":
			answer = model.Info().Report
		default:
			err = fmt.Errorf("%w: GET %s or %[2]s/metadata, or POST %[2]s:predict", errNotFound, base)
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			w.WriteHeader(statusOf(err))
			answer = object{"error": err.Error()}
		}
		_ = json.NewEncoder(w).Encode(answer) // The client may have left.
	})
}

var errNotFound = errors.New("no such model, version or method")

func statusOf(err error) int {
	var failure *inference.Error
	switch {
	case errors.Is(err, errNotFound):
		return http.StatusNotFound
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, inference.ErrOverloaded):
		return http.StatusServiceUnavailable
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	case !errors.As(err, &failure), failure.Code == "INVALID_ARGUMENT", failure.Code == "OUT_OF_RANGE":
		return http.StatusBadRequest
	case failure.Code == "RESOURCE_EXHAUSTED":
		return http.StatusTooManyRequests
	}
	return http.StatusInternalServerError
}

// metadata returns a GetModelMetadataResponse, in which 64-bit integers are strings.
func metadata(model *savedmodel.Model, version string) object {
	describe := func(tensors map[string]savedmodel.Tensor) object {
		all := object{}
		for key, t := range tensors {
			dims := []object{}
			for _, size := range t.Shape {
				dims = append(dims, object{"size": fmt.Sprint(size), "name": ""})
			}
			dtype := cmp.Or(map[string]string{"float16": "half", "float32": "float", "float64": "double"}[t.Type], t.Type)
			all[key] = object{"name": t.Name, "dtype": "DT_" + strings.ToUpper(dtype), "tensor_shape": object{"dim": dims, "unknown_rank": t.Shape == nil}}
		}
		return all
	}
	defs := object{}
	for key, s := range model.Signatures {
		defs[key] = object{"inputs": describe(s.Inputs), "outputs": describe(s.Outputs), "method_name": s.MethodName}
	}
	return object{
		"model_spec": object{"name": *name, "signature_name": "", "version": version},
		"metadata":   object{"signature_def": object{"signature_def": defs}},
	}
}
