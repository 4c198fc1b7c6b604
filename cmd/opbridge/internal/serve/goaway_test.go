package serve

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFrameCanGoOnlyBetweenTwoAndOutsideABlockOfHeaders(t *testing.T) {
	frame := func(kind, flags byte, size int) string {
		return string([]byte{byte(size >> 16), byte(size >> 8), byte(size), kind, flags, 0, 0, 0, 1}) + strings.Repeat("\x00", size)
	}
	const settings, headers, continuation, data = 4, 1, 9, 0
	var stream string
	places := map[int]bool{}
	for _, whole := range []string{
		frame(settings, 0, 0), frame(headers, 0, 20) + frame(continuation, 0, 3) + frame(continuation, 4, 1), frame(data, 0, 70000), frame(headers, 5, 9),
	} {
		stream += whole
		places[len(stream)] = true
	}
	for _, step := range []int{1, 2, 9, 60, 4096, len(stream)} {
		var f frames
		require.False(t, f.between())
		for at := 0; at < len(stream); at += step {
			end := min(at+step, len(stream))
			f.pass([]byte(stream[at:end]))
			require.Equal(t, places[end], f.between(), end)
		}
	}
}
