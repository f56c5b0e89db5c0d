package runner_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

// newVerifiedWorld has run to two epochs, and can reach no broker any more.
func newVerifiedWorld(t *testing.T) (w *world, older, newer int64) {
	w = newWorld(t, 2)
	for range 2 {
		w.send(20, 2)
		w.runToEnd()
	}
	w.config.Brokers = []string{"127.0.0.1:0"}
	found := w.verify()
	require.Empty(t, found.Damage)
	require.Len(t, found.Epochs, 2)
	require.Equal(t, &found.Epochs[1], found.NewestWhole)
	return w, found.Epochs[0], found.Epochs[1]
}

func (w *world) verify() runner.Verification {
	found, err := w.runner().Verify(w.ctx())
	require.NoError(w, err)
	return found
}

func (w *world) storedFiles() map[string]string {
	files, root := map[string]string{}, os.DirFS(w.dir)
	require.NoError(w, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, name)
		files[name] = string(data)
		return err
	}))
	return files
}

func (w *world) overwrite(name, data string) {
	require.NoError(w, os.WriteFile(filepath.Join(w.dir, name), []byte(data), 0o600))
}

func TestVerifyNamesEachDamagedFileAndTheEpochsThatFailToLoad(t *testing.T) {
	w, older, newer := newVerifiedWorld(t)
	spoiled := 0
	for name, data := range w.storedFiles() {
		w.overwrite(name, data[:len(data)/2]+string([]byte{^data[len(data)/2]})+data[len(data)/2+1:])
		want := []int64{}
		for _, epoch := range []int64{statestore.LiveEpoch, older, newer} {
			_, first := w.config.Store.Load(w.ctx(), 0, epoch)
			_, second := w.config.Store.Load(w.ctx(), 1, epoch)
			if first != nil || second != nil || name == segstore.CompletePath(epoch) {
				want = append(want, epoch)
			}
		}
		found := w.verify()
		if len(want) == 0 && name != "varve-identity" {
			require.Empty(t, found.Damage, "nothing lists %s", name)
		} else {
			require.Len(t, found.Damage, 1, name)
			require.Equal(t, runner.Damage{File: name, Problem: found.Damage[0].Problem, Epochs: want}, found.Damage[0])
			spoiled = max(spoiled, len(want))
		}
		w.overwrite(name, data)
	}
	require.Equal(t, 3, spoiled, "a base is shared by all")
}

func TestVerifyFindsACompleteEpochThatLacksAPartition(t *testing.T) {
	w, older, newer := newVerifiedWorld(t)
	// The whole of the last partition goes second, so that no listing shows that it existed.
	pattern := fmt.Sprintf("partitions/1/epochs/%012d-*", newer)
	pointers, err := filepath.Glob(filepath.Join(w.dir, pattern))
	require.NoError(t, err)
	require.NoError(t, os.Remove(pointers[0]))
	found := w.verify()
	require.Len(t, found.Damage, 1)
	require.Equal(t, pattern, found.Damage[0].File)
	require.Equal(t, []int64{newer}, found.Damage[0].Epochs)
	require.Equal(t, &older, found.NewestWhole)

	require.NoError(t, os.RemoveAll(filepath.Join(w.dir, "partitions/1")))
	found = w.verify()
	require.Len(t, found.Damage, 2)
	require.Nil(t, found.NewestWhole)
}

func TestVerifyLooksInsideFilesWhoseChecksumsHold(t *testing.T) {
	w, older, newer := newVerifiedWorld(t)
	load := func(partition int32, epoch int64) statestore.Snapshot {
		snapshot, err := w.config.Store.Load(w.ctx(), partition, epoch)
		require.NoError(t, err)
		return snapshot
	}
	good := load(0, newer)
	header, node := good[segstore.HeaderKey], good["count"]
	for problem, snapshot := range map[string]statestore.Snapshot{
		`node "count"`:      {segstore.HeaderKey: header, "count": node[:len(node)-1]},
		"commit header":     {segstore.HeaderKey: header[1:], "count": node},
		"holds partition 1": load(1, newer),
		"its epoch's cut":   load(0, older),
	} {
		require.NoError(t, w.config.Store.Save(w.ctx(), 0, newer, snapshot))
		found := w.verify()
		require.Len(t, found.Damage, 1, problem)
		require.Contains(t, found.Damage[0].Problem, problem)
		require.Equal(t, &older, found.NewestWhole)
	}
	require.NoError(t, w.config.Store.Save(w.ctx(), 0, newer, good))
	require.Empty(t, w.verify().Damage)
}

func TestVerifyChangesNothing(t *testing.T) {
	w, _, _ := newVerifiedWorld(t)
	for _, dir := range []string{"complete", "partitions/0/segments"} {
		w.overwrite(dir+"/.varve-tmp-1-stale", "left by a writer that died")
	}
	before := w.storedFiles()
	require.Empty(t, w.verify().Damage)
	require.Equal(t, before, w.storedFiles())
	require.NoDirExists(t, filepath.Join(w.dir, "leases"))
}

func TestVerifyRefusesAStoreThatIsNotTheJobs(t *testing.T) {
	w := newWorld(t, 1)
	_, err := w.runner().Verify(w.ctx())
	require.ErrorContains(t, err, "holds no state of job")
}

func TestVerifyRaisesNoAlarmBesideARunningJob(t *testing.T) {
	w := newWorld(t, 3)
	w.config.Store = w.fileStore(w.dir, statestore.Retention{Epochs: 2})
	m := w.start(func(c *runner.Config) { c.CommitInterval, c.BarrierInterval = time.Millisecond, time.Millisecond })
	w.awaitOutput(w.send(20, 1))
	for newest, ctx := int64(0), w.ctx(); newest < 40; {
		require.NoError(t, ctx.Err())
		w.send(20, 1)
		found := w.verify()
		require.Empty(t, found.Damage)
		if found.NewestWhole != nil {
			newest = *found.NewestWhole
		}
	}
	m.stop()
	for name := range w.storedFiles() {
		require.False(t, strings.HasPrefix(name, segstore.CompletePath(1)), "retention ran")
	}
}

// interruptedBucket calls do before each read of a name that contains part.
type interruptedBucket struct {
	segstore.Bucket
	part string
	do   func()
}

func (b interruptedBucket) Get(ctx context.Context, name string) ([]byte, error) {
	if strings.Contains(name, b.part) {
		b.do()
	}
	return b.Bucket.Get(ctx, name)
}

func TestVerifyMovesOnFromEpochsThatAreReclaimedUnderIt(t *testing.T) {
	w := newWorld(t, 2)
	replaceEpoch := func() {
		w.send(20, 1)
		w.runToEnd()
		require.NoError(t, segstore.New(dirbucket.New(w.dir), segstore.Options{KeepEpochs: 1}).Reclaim(w.ctx()))
	}
	replaceEpoch()
	for _, part := range []string{"complete/", "0/epochs/", "1/epochs/"} {
		before := w.verify().Epochs
		bucket := interruptedBucket{dirbucket.New(w.dir), part, sync.OnceFunc(replaceEpoch)}
		found, err := w.runner(func(c *runner.Config) { c.Store = segstore.FacadeOf(segstore.New(bucket, segstore.Options{})) }).Verify(w.ctx())
		require.NoError(t, err)
		require.Empty(t, found.Damage, part)
		require.Equal(t, []int64{before[0] + 1}, found.Epochs, part)
	}
}
