package text

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/bug"
	"github.com/opbridge-go/opbridge/internal/sys/threads"
)

func TestPartBounds(t *testing.T) {
	part := strings.Repeat("a", minPartBytes)
	for _, c := range []struct {
		texts []string
		most  int
		want  []int
	}{
		{nil, 4, []int{0, 0}},
		{[]string{"a", "b", part}, 4, []int{0, 3}},
		{[]string{part, part, part, part}, 2, []int{0, 2, 4}},
		{[]string{part + part + part, "a", part}, 2, []int{0, 1, 3}},
		{[]string{part + part + part}, 3, []int{0, 1}},
	} {
		assert.Equal(t, c.want, partBounds(c.texts, c.most))
	}
}

func TestInPartsKeepsTheOrderAndReportsFailures(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	texts := slices.Repeat([]string{strings.Repeat("a", minPartBytes)}, 5)
	failingAt := func(at int, fail func() error) ([]int, error) {
		return inParts(texts, func(from, _ int) (int, error) {
			if from == at {
				return 0, fail()
			}
			return from, nil
		})
	}
	starts, err := failingAt(-1, nil)
	require.NoError(t, err)
	assert.Equal(t, []int{0, 1, 2, 3, 4}, starts)
	_, err = failingAt(3, func() error { return errors.New("refused") })
	assert.EqualError(t, err, "refused")
	assert.False(t, bug.Is(err))
	_, err = failingAt(3, func() error { panic("faulty") })
	assert.ErrorContains(t, err, "faulty")
	assert.True(t, bug.Is(err))
}

func TestInPartsKeepsToTheThreadLimit(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	defer threads.SetLimit(0)
	texts := slices.Repeat([]string{strings.Repeat("a", minPartBytes)}, 50)
	for _, limit := range []int{1, 3} {
		threads.SetLimit(limit)
		synctest.Test(t, func(t *testing.T) {
			var working atomic.Int64
			finish := make(chan struct{})
			go inParts(texts, func(_, _ int) (any, error) { //nolint:errcheck // no part fails
				working.Add(1)
				<-finish
				return nil, nil
			})
			synctest.Wait()
			assert.EqualValues(t, limit, working.Load())
			close(finish)
		})
	}
}
