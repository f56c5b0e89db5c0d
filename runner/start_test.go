package runner_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/statestore"
)

func TestAPassingFaultAtTheStartIsRiddenOut(t *testing.T) {
	w := newWorld(t, 1)
	bucket := faults.NewBucket(dirbucket.New(w.dir))
	var operations atomic.Int32
	bucket.Before(func(context.Context, faults.Op, string) error {
		if operations.Add(1) <= 3 {
			return errors.New("the store is away")
		}
		return nil
	})
	w.config.Store = segstore.FacadeOf(segstore.New(bucket, segstore.Options{}))
	w.send(3, 3)
	w.runToEnd()
	w.requireExact()
}

func TestAStorePathThatCannotWorkIsReportedAtOnce(t *testing.T) {
	w := newWorld(t, 1)
	inTheWay := filepath.Join(w.dir, "file")
	w.config.Store = w.fileStore(filepath.Join(inTheWay, "state"), statestore.Retention{})
	require.NoError(t, os.WriteFile(inTheWay, nil, 0o600))
	w.requireRefused(inTheWay, "not a directory")
}
