package serve

import (
	"bytes"
	"net"
	"runtime"
	"sync"
	"time"
)

// mostGathered is how many bytes may be pending before Write sends them itself, and so blocks on a slow client.
const mostGathered = 64 << 10

var buffers = sync.Pool{New: func() any { return &bytes.Buffer{} }}

// gatheringConn joins writes. Go's HTTP/2 server sends a reply's header, its pieces and
// its trailer one by one, and each would be a system call that wakes the client.
type gatheringConn struct {
	net.Conn
	// patience is how long a client may leave a write unread. The connection is then closed.
	patience time.Duration

	// sending keeps the sends in order. Lock it ahead of mu.
	sending sync.Mutex
	mu      sync.Mutex
	// pending is nil if all has been sent, or is being sent.
	pending *bytes.Buffer
	err     error
}

func (c *gatheringConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	if c.pending == nil {
		c.pending = buffers.Get().(*bytes.Buffer)
		go c.sendSoon()
	}
	c.pending.Write(data)
	full, err := c.pending.Len() >= mostGathered, c.err
	c.mu.Unlock()
	if full {
		err = c.send(c.patience)
	}
	if err != nil {
		return 0, err
	}
	return len(data), nil
}

// sendSoon yields to other goroutines for as long as they keep adding to the pending bytes, and then sends. It uses no timer.
func (c *gatheringConn) sendSoon() {
	for before, size := -1, 0; size > before; {
		runtime.Gosched()
		c.mu.Lock()
		if before = size; c.pending != nil {
			size = c.pending.Len()
		}
		c.mu.Unlock()
	}
	_ = c.send(c.patience) // the next read or write fails too
}

func (c *gatheringConn) send(patience time.Duration) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	pending, err := c.pending, c.err
	c.pending = nil
	c.mu.Unlock()
	if pending == nil || err != nil {
		return err
	}
	_ = c.SetWriteDeadline(time.Now().Add(patience)) // it fails only if the write will
	if _, err = c.Conn.Write(pending.Bytes()); err != nil {
		c.mu.Lock()
		c.err = err
		c.mu.Unlock()
		_ = c.Conn.Close()
	}
	pending.Reset()
	buffers.Put(pending)
	return err
}

// Close sends the pending bytes, waiting at most a second for the client, and closes the connection.
func (c *gatheringConn) Close() error {
	_ = c.SetWriteDeadline(time.Now().Add(time.Second)) // this also ends a send that is already blocked
	_ = c.send(time.Second)
	return c.Conn.Close()
}
