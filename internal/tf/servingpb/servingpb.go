// Package servingpb holds TensorFlow Serving's messages and config files. Like those of package tfpb, they are declared
// in a proto package of our own, so that their names do not clash with another copy in the same program.
package servingpb

//go:generate ../../../scripts/protoc.sh opbridge_serving_api.proto
//go:generate ../../../scripts/protoc.sh opbridge_serving_config.proto
