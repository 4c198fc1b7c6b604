package serve

import (
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGatheredWritesArriveWholeAndInOrder(t *testing.T) {
	own, client := net.Pipe()
	conn, random := &gatheringConn{Conn: own, patience: time.Minute}, rand.New(rand.NewPCG(1, 2))
	sent := make([]byte, 4<<20)
	for i := range sent {
		sent[i] = byte(random.Uint32())
	}
	go func() {
		for rest := sent; len(rest) > 0; {
			size, err := conn.Write(rest[:min(len(rest), random.IntN(1<<random.IntN(18)))])
			if rest = rest[size:]; !assert.NoError(t, err) {
				break
			}
		}
		assert.NoError(t, conn.Close())
	}()
	got, err := io.ReadAll(client)
	require.NoError(t, err)
	require.Equal(t, sent, got)
}

func TestALoneWriteIsSent(t *testing.T) {
	own, client := net.Pipe()
	_, err := (&gatheringConn{Conn: own, patience: time.Minute}).Write([]byte("a"))
	require.NoError(t, err)
	_, err = io.ReadFull(client, make([]byte, 1))
	require.NoError(t, err)
}

func TestAClientThatReadsNothingHoldsLittleAndIsCutOff(t *testing.T) {
	own, _ := net.Pipe()
	conn := &gatheringConn{Conn: own, patience: 50 * time.Millisecond}
	var err error
	for taken := 0; err == nil; taken += 1000 {
		require.Less(t, taken, 3*mostGathered)
		_, err = conn.Write(make([]byte, 1000))
	}
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	_, err = conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.ErrClosedPipe)
}
