// Package pebblespill keeps spill stores in one Pebble database, which lasts no longer than its process.
package pebblespill

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/varve-stream/varve/internal/state/spill"
)

// Disk is the database. After any failure it refuses everything, since a write that was lost would be a wrong count.
type Disk struct {
	dir     string
	db      *pebble.DB
	options *pebble.Options
	// healthy ends with the first failure, or with Close.
	healthy context.Context
	fail    context.CancelCauseFunc
	// wedged says that Pebble gave up in the middle of something, and may hold its locks for good.
	wedged atomic.Bool
	stuck  chan struct{}
	// calls counts those in progress, and mu keeps one from starting once Close has.
	calls sync.WaitGroup
	mu    sync.RWMutex

	stores atomic.Uint32
	files  atomic.Uint64
}

var errClosed = errors.New("it is closed")

// Open takes the size of Pebble's block cache. Files is nil for the real ones.
func Open(dir string, cacheBytes int64, files vfs.FS) (*Disk, error) {
	if files == nil {
		files = vfs.Default
	}
	d := &Disk{dir: dir, stuck: make(chan struct{})}
	d.healthy, d.fail = context.WithCancelCause(context.Background())
	d.options = &pebble.Options{
		FS: unsynced{files}, CacheSize: max(cacheBytes, 1<<20), DisableWAL: true, FormatMajorVersion: pebble.FormatNewest,
		// Everything arrives as sorted files, so the memtable stays empty.
		MemTableSize: 256 << 10, L0CompactionThreshold: 8, L0StopWritesThreshold: 1 << 20, LBaseMaxBytes: max(4*cacheBytes, 16<<20),
		Logger: logger{d}, EventListener: &pebble.EventListener{
			BackgroundError: d.noteFailure,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { d.noteFailure(info.Details) },
		},
	}
	for i := range d.options.Levels {
		// A filter is a twentieth of its file. One too large to stay in the cache would be read again for every key.
		d.options.TargetFileSizes[i] = min(max(cacheBytes/8, 256<<10), 32<<20)
		d.options.Levels[i] = pebble.LevelOptions{
			BlockSize: 2 << 10, IndexBlockSize: 16 << 10, FilterPolicy: bloom.FilterPolicy(10),
			Compression: func() *sstable.CompressionProfile { return sstable.NoCompression },
		}
	}
	// A batch's sorted keys look like a scan, and reading ahead of them is waste.
	d.options.Local.ReadaheadConfig = objstorageprovider.NewReadaheadConfig()
	d.options.Local.ReadaheadConfig.Set(objstorageprovider.FadviseSequential, objstorageprovider.NoReadahead)
	d.options.EnsureDefaults()
	if err := d.guarded(func() (err error) {
		d.db, err = pebble.Open(filepath.Join(dir, "pebble"), d.options)
		return err
	}); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Disk) noteFailure(err error) {
	if err != nil && !errors.Is(err, pebble.ErrCancelledCompaction) {
		d.fail(spill.Failure(d.dir, err))
	}
}

// guarded runs a call on a goroutine of its own, since Pebble may leave that waiting for ever.
// The caller's memory may then still be in use, and must be dropped.
func (d *Disk) guarded(call func() error) error {
	d.mu.RLock()
	if d.healthy.Err() != nil {
		d.mu.RUnlock()
		return context.Cause(d.healthy)
	}
	d.calls.Add(1)
	d.mu.RUnlock()
	done := make(chan struct{})
	go func() {
		defer d.calls.Done()
		defer close(done)
		defer func() {
			if cause := recover(); cause != nil {
				d.giveUp(fmt.Errorf("panic: %v", cause))
			}
		}()
		d.noteFailure(call())
	}()
	select {
	case <-done:
	case <-d.stuck:
	}
	return context.Cause(d.healthy)
}

func (d *Disk) giveUp(cause error) {
	d.noteFailure(cause)
	if !d.wedged.Swap(true) {
		close(d.stuck)
	}
}

// Close waits for the calls in progress.
func (d *Disk) Close() {
	d.mu.Lock()
	d.fail(spill.Failure(d.dir, errClosed))
	d.mu.Unlock()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		d.calls.Wait()
		if !d.wedged.Load() {
			_ = d.db.Close() // nothing in it is wanted
		}
	}()
	select {
	case <-closed:
	case <-d.stuck:
	}
}

// logger keeps Pebble quiet, and from ending the process.
type logger struct{ disk *Disk }

func (logger) Infof(string, ...any)  {}
func (logger) Errorf(string, ...any) {}

// Fatalf must not return. It does not unwind either, since Pebble's deferred calls would find their locks amiss.
func (l logger) Fatalf(format string, args ...any) {
	l.disk.giveUp(fmt.Errorf(format, args...))
	select {}
}

// unsynced spares the disk, since no later process reads these files.
type unsynced struct{ vfs.FS }

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error                { return nil }
func (unsyncedFile) SyncData() error            { return nil }
func (unsyncedFile) SyncTo(int64) (bool, error) { return false, nil }

func withoutSync(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

func (u unsynced) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return withoutSync(u.FS.Create(name, category))
}

func (u unsynced) OpenDir(name string) (vfs.File, error) { return withoutSync(u.FS.OpenDir(name)) }
