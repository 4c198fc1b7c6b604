package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// repeatTime is how long further signals count as the first one. A wrapper such as timeout signals
// both its child and the child's process group, so one request to stop can arrive twice.
const repeatTime = 500 * time.Millisecond

// untilSignal returns a context that ends at SIGINT or SIGTERM. A later signal ends
// the process at once, since TensorFlow's own calls cannot be interrupted.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(repeatTime, stop) })
	return ctx
}
