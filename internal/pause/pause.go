// Package pause is a sleep that a context can cut short.
package pause

import (
	"context"
	"time"
)

// For waits, and reports whether ctx is still going.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
