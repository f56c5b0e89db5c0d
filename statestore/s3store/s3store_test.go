//go:build s3

package s3store_test

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/testrig/seaweed"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/statestore/s3store"
	"github.com/varve-stream/varve/statestore/storetest"
)

func startServer(tb testing.TB) *seaweed.Server {
	server, err := seaweed.Start(tb.Context(), tb.TempDir())
	require.NoError(tb, err)
	tb.Cleanup(server.Close)
	for _, variable := range server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		tb.Setenv(name, value)
	}
	return server
}

func TestStore(t *testing.T) {
	server := startServer(t)
	open := func(t *testing.T, retention statestore.Retention) *s3store.Store {
		store, err := s3store.New(t.Context(), s3store.Config{Bucket: server.Bucket, Prefix: rand.Text(), Retention: retention})
		require.NoError(t, err)
		return store
	}
	storetest.Run(t, func(t *testing.T) statestore.ColumnarStateStore { return open(t, statestore.Retention{}) })

	t.Run("RetentionSparesALeasedEpoch", func(t *testing.T) {
		store := open(t, statestore.Retention{Epochs: 2})
		require.NoError(t, store.Save(t.Context(), 0, 0, nil))
		lease, err := store.Retain(t.Context(), 0)
		require.NoError(t, err)
		for epoch := range int64(4) {
			require.NoError(t, store.Save(t.Context(), 0, epoch+1, nil))
		}
		epochs, err := store.RetainedEpochs(t.Context(), 0)
		require.NoError(t, err)
		require.Equal(t, []int64{0, 3, 4}, epochs)
		require.NoError(t, lease.Close())
	})

	t.Run("CommitsEverySecond", func(t *testing.T) {
		require.Equal(t, time.Second, backend.Of(open(t, statestore.Retention{}), nil).Engine().SuggestedCommitInterval())
		require.Equal(t, 200*time.Millisecond, backend.Of(statestore.None(), nil).Engine().SuggestedCommitInterval())
	})
}
