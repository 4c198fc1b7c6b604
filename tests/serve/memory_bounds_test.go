//go:build slow

package serve

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

func TestARequestTakesAtMostTwiceItsBodyReplyAndTensorsInMemory(t *testing.T) {
	for _, s := range shapes {
		t.Run(s.name, func(t *testing.T) {
			ratio, _ := peakRatio(t, s.send, s.count)
			require.LessOrEqual(t, ratio, 2.0)
		})
	}
}

func TestAFloodOfLargeRequestsStaysWithinTheLimitOnMemory(t *testing.T) {
	const limit, each, clients = 64 << 20, 8 << 20, 100
	server := served.Command(t, callsModel(t), "--model_name=calls", fmt.Sprint("--max_in_flight_bytes=", limit))
	request, body := content(each/4), small+strings.Repeat(" ", each)
	var all sync.WaitGroup
	grown := growth(t, server, func() {
		for range clients / 2 {
			all.Go(func() {
				err := server.Call(t.Context(), "Predict", request, &servingpb.PredictResponse{})
				assert.Contains(t, []codes.Code{codes.OK, codes.ResourceExhausted}, status.Code(err), err)
			})
			all.Go(func() {
				if status, _, err := server.Send(callsURL, body); err == nil { // a refusal may break the connection
					assert.Contains(t, []int{200, 429}, status)
				}
			})
		}
		all.Wait()
	})
	t.Logf("%d MiB were sent, and memory rose by %.0f MiB", clients*each>>20, grown/(1<<20))
	require.Less(t, grown, 4.0*limit)
	server.Expect(t, 200, callsURL, body)
}
