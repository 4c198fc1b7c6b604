package plan

import (
	"fmt"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/tf/xlarelease"
)

// Span is a range of TensorFlow's releases. An end that is zero is open, so the zero Span has them all.
type Span struct{ First, Last xlarelease.Release }

// And returns the releases that are in both spans.
func (s Span) And(other Span) Span {
	s.First = max(s.First, other.First)
	if s.Last == 0 || other.Last != 0 && other.Last < s.Last {
		s.Last = other.Last
	}
	return s
}

// IsEmpty reports whether it has no release.
func (s Span) IsEmpty() bool { return s.Last != 0 && s.First > s.Last }

// Allows reports whether a TensorFlow is in the span. One whose version is not known is allowed.
func (s Span) Allows(tf abi.Version) bool {
	series := abi.Version{Major: tf.Major, Minor: tf.Minor}
	return tf == abi.Version{} || !s.startsAfter(tf) && (s.Last == 0 || series.Compare(versionOf(s.Last)) <= 0)
}

func (s Span) startsAfter(tf abi.Version) bool {
	return abi.Version{Major: tf.Major, Minor: tf.Minor}.Compare(versionOf(s.First)) < 0
}

func versionOf(release xlarelease.Release) abi.Version {
	return abi.Version{Major: 2, Minor: int(release)}
}

// String is as in "TensorFlow 2.20 or later".
func (s Span) String() string {
	switch {
	case s.IsEmpty():
		return fmt.Sprintf("both TensorFlow %s or later and %s or earlier", s.First, s.Last)
	case s.First > xlarelease.Newest:
		return fmt.Sprintf("a TensorFlow later than %s", xlarelease.Newest)
	case s.Last == 0:
		return fmt.Sprintf("TensorFlow %s or later", s.First)
	case s.First == 0:
		return fmt.Sprintf("TensorFlow %s or earlier", s.Last)
	}
	return fmt.Sprintf("TensorFlow %s to %s", s.First, s.Last)
}
