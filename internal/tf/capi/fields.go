package capi

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// The numbers of the fields that are read without the rest of their message.
const (
	signatureField = 5  // MetaGraphDef.signature_def
	timeoutField   = 11 // ConfigProto.operation_timeout_in_ms
)

// decodeSignatures reads only the signatures of a MetaGraphDef. The rest can hold a model's weights.
func decodeSignatures(meta []byte, into *tfpb.MetaGraphDef) error {
	var kept []byte
	visitField(meta, signatureField, protowire.BytesType, func(entry []byte) {
		kept = append(protowire.AppendTag(kept, signatureField, protowire.BytesType), entry...)
	})
	return proto.Unmarshal(kept, into)
}

// decodeTimeout returns the milliseconds that a ConfigProto allows each step, or 0.
func decodeTimeout(config []byte) int64 {
	var timeout uint64
	visitField(config, timeoutField, protowire.VarintType, func(value []byte) { timeout, _ = protowire.ConsumeVarint(value) })
	return int64(timeout)
}

// visitField visits each encoded value of one field in a message. The message must be valid: an error just ends the walk.
func visitField(message []byte, field protowire.Number, kind protowire.Type, visit func(value []byte)) {
	for len(message) > 0 {
		number, found, size := protowire.ConsumeField(message)
		if size < 0 {
			return
		}
		if number == field && found == kind {
			_, _, tagSize := protowire.ConsumeTag(message)
			visit(message[tagSize:size])
		}
		message = message[size:]
	}
}
