package serve

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// grpcListener wraps each connection so that it joins its writes. It also asks the client to reconnect when
// the server is stopping, and when the connection reaches an age, if that is not 0.
type grpcListener struct {
	net.Listener
	stopping      context.Context
	age, patience time.Duration
}

func (l *grpcListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadDeadline(time.Now().Add(greetingLimit)) // some Go releases set no deadline for HTTP/2's greeting
	c := &leavingConn{Conn: &gatheringConn{Conn: conn, patience: l.patience}}
	leaving, cancel := l.stopping, func() {}
	if l.age > 0 { // vary the age, so that clients that connected together do not all reconnect at once
		leaving, cancel = context.WithTimeout(leaving, l.age-rand.N(l.age/5+1))
	}
	stop := context.AfterFunc(leaving, c.askToLeave)
	c.forget = func() {
		stop()
		cancel()
	}
	return c, nil
}

// goAway is HTTP/2's GOAWAY frame: "finish your calls, and make new ones on another connection". Like gRPC's servers, it
// promises to answer up to the highest possible stream. Go's own frame names the last stream that has arrived, so a large
// call that is still on its way fails: the client has not kept the data to send it again.
const goAway = "\x00\x00\x08\x07\x00\x00\x00\x00\x00" + "\x7f\xff\xff\xff\x00\x00\x00\x00"

// leavingConn tracks the frames that the server writes, so that it can insert goAway between two of them.
type leavingConn struct {
	net.Conn
	forget func()

	mu     sync.Mutex
	frames frames
	// due says that goAway is to be sent.
	due bool
}

func (c *leavingConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.frames.started {
		_ = c.SetReadDeadline(time.Time{}) // the client has greeted us
	}
	c.frames.pass(data)
	size, err := c.Conn.Write(data)
	c.sendIfDue()
	return size, err
}

func (c *leavingConn) askToLeave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = true
	c.sendIfDue()
}

func (c *leavingConn) sendIfDue() {
	if c.due && c.frames.between() {
		c.due = false
		_, _ = c.Conn.Write([]byte(goAway)) // the next write fails too
	}
}

func (c *leavingConn) Close() error {
	c.forget()
	return c.Conn.Close()
}

// frames finds where HTTP/2's frames end. Each has a header with three bytes for its size, its type, its flags and its stream.
type frames struct {
	header [9]byte
	// filled is how many bytes of the next header have been written, and left how many of the current frame's content remain.
	filled, left int
	started      bool
}

func (f *frames) pass(data []byte) {
	for f.started = true; len(data) > 0; {
		size := min(f.left, len(data))
		if f.left -= size; size == 0 {
			size = copy(f.header[f.filled:], data)
			if f.filled += size; f.filled == len(f.header) {
				f.filled, f.left = 0, int(f.header[0])<<16|int(f.header[1])<<8|int(f.header[2])
			}
		}
		data = data[size:]
	}
}

// between reports whether a frame can be inserted here. One cannot come before the server's first, or inside a block of headers.
func (f *frames) between() bool {
	const headers, continuation, endHeaders = 1, 9, 4
	kind, flags := f.header[3], f.header[4]
	return f.started && f.filled == 0 && f.left == 0 && (kind != headers && kind != continuation || flags&endHeaders != 0)
}
