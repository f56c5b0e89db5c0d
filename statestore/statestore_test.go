package statestore_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/statestore/storetest"
)

const holderDirVariable = "VARVE_TEST_LEASE_HOLDER_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(holderDirVariable); dir != "" {
		if err := holdLease(dir); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// holdLease is the other process: it leases epoch 1 until its input ends.
func holdLease(dir string) error {
	store, err := statestore.NewFileColumnarStateStore(dir, statestore.Retention{})
	if err != nil {
		return err
	}
	lease, err := store.Retain(context.Background(), 1)
	if err != nil {
		return err
	}
	fmt.Println("leased")
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	return lease.Close()
}

type mapStore struct{ snapshots sync.Map }

func clone(snapshot statestore.Snapshot) statestore.Snapshot {
	copied := statestore.Snapshot{}
	for name, data := range snapshot {
		copied[name] = bytes.Clone(data)
	}
	return copied
}

func (m *mapStore) Load(_ context.Context, partition int32, epoch int64) (statestore.Snapshot, error) {
	stored, _ := m.snapshots.Load(fmt.Sprint(partition, epoch))
	snapshot, _ := stored.(statestore.Snapshot)
	return clone(snapshot), nil
}

func (m *mapStore) Save(_ context.Context, partition int32, epoch int64, snapshot statestore.Snapshot) error {
	m.snapshots.Store(fmt.Sprint(partition, epoch), clone(snapshot))
	return nil
}

func open(t *testing.T, dir string, keepEpochs int) *statestore.FileColumnarStateStore {
	t.Helper()
	store, err := statestore.NewFileColumnarStateStore(dir, statestore.Retention{Epochs: keepEpochs})
	require.NoError(t, err)
	return store
}

func TestFileStoreContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) statestore.ColumnarStateStore { return open(t, t.TempDir(), 0) })
}

func TestTwoMethodStoreContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) statestore.ColumnarStateStore { return &mapStore{} })
}

func TestNoneKeepsNothing(t *testing.T) {
	require.NoError(t, statestore.None().Save(t.Context(), 0, 1, statestore.Snapshot{"a": {1}}))
	snapshot, err := statestore.None().Load(t.Context(), 0, 1)
	require.NoError(t, err)
	require.Empty(t, snapshot)
}

func TestRunnerTellsStoresApart(t *testing.T) {
	dir := t.TempDir()
	engine, ok := segstore.Of(open(t, dir, 0))
	require.True(t, ok)
	require.Equal(t, dir, engine.String())
	for _, other := range []any{nil, &mapStore{}, statestore.None(), (*statestore.FileColumnarStateStore)(nil), &statestore.FileColumnarStateStore{}} {
		_, ok := segstore.Of(other)
		require.False(t, ok)
		require.Equal(t, other == statestore.None(), segstore.IsNone(other))
	}
}

func TestReadingAMistypedPathLeavesNothing(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "typo")
	store := open(t, dir, 0)
	_, err := store.Load(ctx, 0, 1)
	require.NoError(t, err)
	_, err = store.RetainedEpochs(ctx, 0)
	require.NoError(t, err)
	lease, err := store.Retain(ctx, 1)
	require.ErrorIs(t, err, statestore.ErrNotRetained)
	require.True(t, lease == nil)
	require.ErrorContains(t, store.Save(ctx, -1, 0, nil), "partition -1")
	require.ErrorContains(t, store.Save(ctx, 0, -2, nil), "epoch -2")
	require.NoDirExists(t, dir)
}

func TestBadSettingsAreRefused(t *testing.T) {
	_, err := statestore.NewFileColumnarStateStore("", statestore.Retention{})
	require.ErrorContains(t, err, "not set")
	_, err = statestore.NewFileColumnarStateStore("statestore_test.go", statestore.Retention{})
	require.ErrorContains(t, err, "is a file")
	for _, retention := range []statestore.Retention{{Epochs: -1}, {Age: -time.Hour}} {
		_, err = statestore.NewFileColumnarStateStore(t.TempDir(), retention)
		require.ErrorContains(t, err, "negative")
	}
}

func saveAndList(t *testing.T, store *statestore.FileColumnarStateStore, epoch int64) []int64 {
	t.Helper()
	require.NoError(t, store.Save(t.Context(), 0, epoch, statestore.Snapshot{"a": {1}}))
	epochs, err := store.RetainedEpochs(t.Context(), 0)
	require.NoError(t, err)
	return epochs
}

func startHolder(t *testing.T, dir string) (holder *exec.Cmd, input io.Closer) {
	t.Helper()
	binary, err := os.Executable()
	require.NoError(t, err)
	holder = exec.CommandContext(t.Context(), binary)
	holder.Env, holder.Stderr = append(os.Environ(), holderDirVariable+"="+dir), os.Stderr
	input, err = holder.StdinPipe()
	require.NoError(t, err)
	output, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "leased\n", line)
	return holder, input
}

func TestLeaseInAnotherProcessHoldsOffRetention(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir, 1)
	saveAndList(t, store, 1)
	holder, input := startHolder(t, dir)
	require.Equal(t, []int64{1, 2}, saveAndList(t, store, 2))
	require.Equal(t, []int64{1, 3}, saveAndList(t, store, 3))
	engine, _ := segstore.Of(store)
	leases, err := engine.Leases(t.Context())
	require.NoError(t, err)
	require.Len(t, leases, 1)
	require.Contains(t, leases[0].Holder, fmt.Sprintf("/%d", holder.Process.Pid))

	require.NoError(t, input.Close())
	require.NoError(t, holder.Wait())
	require.Equal(t, []int64{4}, saveAndList(t, store, 4))
}

func TestKilledHoldersLeaseExpires(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir, 1)
	saveAndList(t, store, 1)
	holder, _ := startHolder(t, dir)
	require.NoError(t, holder.Process.Kill())
	require.Error(t, holder.Wait())
	require.Equal(t, []int64{1, 2}, saveAndList(t, store, 2))

	later := segstore.New(dirbucket.New(dir), segstore.Options{
		KeepEpochs: 1, Now: func() time.Time { return time.Now().Add(2 * time.Minute) },
	})
	require.NoError(t, later.Reclaim(t.Context()))
	require.Equal(t, []int64{2}, saveAndList(t, store, 2))
	files, err := os.ReadDir(filepath.Join(dir, "leases"))
	require.NoError(t, err)
	require.Empty(t, files)
}
