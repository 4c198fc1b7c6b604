package plan

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/needs"
)

func TestTheVerdictWithoutACopy(t *testing.T) {
	model := &Model{Needs: &needs.Needs{Signatures: []string{"a", "b"}}}
	rescuing := func(signatures ...string) Rewrite { return Rewrite{Optional: true, Rescues: signatures} }
	for _, test := range []struct {
		rewrites []Rewrite
		want     string
	}{
		{[]Rewrite{rescuing()}, "runs"},
		{[]Rewrite{rescuing(), {}}, "refused"},
		{[]Rewrite{rescuing("b"), rescuing("b"), rescuing()}, "calls of b will fail"},
		{[]Rewrite{rescuing("a"), rescuing("b")}, "refused"},
	} {
		got := "runs"
		if warning, fatal := WithoutCopy(model, test.rewrites, errors.New("full")); fatal {
			got = "refused"
		} else if warning != nil {
			got = warning.Message
		}
		require.Contains(t, got, test.want)
	}
}
