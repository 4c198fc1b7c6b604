package pass

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
)

// Recipe returns a digest of all that decides what the job makes of a graph with some needs, without running it.
func (j *Job) Recipe(of *needs.Needs) ([]byte, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%x %q\n", model.CodeDigest(), Setting())
	// A field that is a function fails here, until it is tagged and accounted for below.
	if err := json.NewEncoder(hash).Encode(j); err != nil {
		return nil, err
	}
	// The compositions may be a program's own, so only what they build can tell them apart.
	for _, use := range of.Uses {
		r, spliced := j.Splice[use.Op()]
		if !spliced {
			continue
		}
		expanded, err := r.Op.Expand(opdef.Complete(r.Op.Def, use.Node.GetAttr(), of.Recorded[use.Op()]), j.Stock, r.Inline)
		if err != nil {
			fmt.Fprintln(hash, err) // the node stays as it is
			continue
		}
		def, _, fetches := expanded.Standalone()
		encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(def)
		if err != nil {
			return nil, err
		}
		fmt.Fprintln(hash, len(encoded), fetches)
		hash.Write(encoded)
	}
	return hash.Sum(nil), nil
}
