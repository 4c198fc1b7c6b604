package provide

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
)

// logged holds the warnings that this process has logged.
var logged sync.Map

// LogOnce logs the warnings that are new. No lock is held: a handler may call the loader.
func LogOnce(ctx context.Context, logger *slog.Logger, warnings []*abi.Warning) {
	for _, w := range warnings {
		_, before := logged.LoadOrStore(fmt.Sprint(w.Code, w.Library, w.Message), true)
		if before {
			continue
		}
		// The message says what matters of the ops. The default handler quotes attributes, but not the message.
		attrs := slices.DeleteFunc(w.LogValue().Group(), func(a slog.Attr) bool { return a.Key == "message" || a.Key == "ops" })
		logger.LogAttrs(ctx, slog.LevelWarn, "opbridge: "+escape.Line(w.Message), attrs...)
	}
}
