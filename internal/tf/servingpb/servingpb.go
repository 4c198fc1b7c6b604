// Package servingpb holds TensorFlow Serving's messages and config files. Like those of
// package tfpb, they have our own proto package, so that they link beside anyone's copy.
package servingpb

//go:generate ../../../scripts/protoc.sh opbridge_serving_api.proto
//go:generate ../../../scripts/protoc.sh opbridge_serving_config.proto
