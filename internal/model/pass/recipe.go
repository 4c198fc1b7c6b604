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

// Recipe returns a digest of everything that decides how the job rewrites a graph, given that graph's needs.
// It does not run the job.
func (j *Job) Recipe(of *needs.Needs) ([]byte, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%x %q\n", model.CodeDigest(), Setting())
	// JSON cannot encode a function. A new field of that kind fails here until it is tagged json:"-" and hashed below.
	if err := json.NewEncoder(hash).Encode(j); err != nil {
		return nil, err
	}
	// A program may register its own compositions, which CodeDigest does not cover, so hash the graphs that they build.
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
