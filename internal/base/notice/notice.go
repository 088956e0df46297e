// Package notice routes what a user may want to know. A notice is a log/slog record whose message is a
// whole sentence. One that costs the user time or accuracy is a warning, and any other is at the debug level.
package notice

import (
	"context"
	"log/slog"
	"sync"
)

// Logger returns a logger that passes each distinct notice on once: to take or, if that is nil, to slog.Default.
func Logger(take func(message string)) *slog.Logger { return slog.New(&handler{take: take}) }

var (
	// Default is for code that is given no logger.
	Default = Logger(nil)
	// Discard drops every notice.
	Discard = slog.New(slog.DiscardHandler)
)

type handler struct {
	take func(string)
	seen sync.Map
}

func (h *handler) Handle(ctx context.Context, r slog.Record) error {
	_, repeated := h.seen.LoadOrStore(r.Message, true)
	switch {
	case repeated:
	case h.take != nil:
		h.take(r.Message)
	default:
		slog.Log(ctx, r.Level, r.Message, "library", "layoutopt")
	}
	return nil
}

func (*handler) Enabled(context.Context, slog.Level) bool { return true }
func (h *handler) WithAttrs([]slog.Attr) slog.Handler     { return h }
func (h *handler) WithGroup(string) slog.Handler          { return h }
