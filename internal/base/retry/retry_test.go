package retry

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWaitsDoubleUpToTheMostAndStartAgainAfterASuccess(t *testing.T) {
	b := Backoff{First: time.Second, Most: 5 * time.Second}
	for range 2 {
		for _, seconds := range []time.Duration{1, 2, 4, 5, 5} {
			wait := b.Next()
			require.LessOrEqual(t, wait, seconds*time.Second)
			require.GreaterOrEqual(t, wait, seconds*time.Second*3/4)
		}
		b.Reset()
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	cause := errors.New("stopping")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	require.ErrorIs(t, Sleep(ctx, time.Hour), cause)
}
