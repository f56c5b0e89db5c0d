package main

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/testrig/faults"
)

// injector carries out orders inside a child. One goroutine calls obey.
type injector struct {
	events   *reporter
	logger   *zap.Logger
	begun    chan struct{}
	releases map[int64]func()

	network faults.Network
	bucket  *faults.Bucket
	disk    disk
	// heldPut, onMend and storeFault are nil while no such order stands.
	heldPut    atomic.Pointer[func()]
	onMend     atomic.Pointer[func()]
	storeFault atomic.Pointer[func() error]
}

func (in *injector) wrap(bucket *faults.Bucket) {
	fail := func(context.Context, faults.Op, string) error {
		if fault := in.storeFault.Load(); fault != nil {
			return (*fault)()
		}
		return nil
	}
	in.bucket = bucket
	bucket.Before(fail)
	bucket.After(func(ctx context.Context, op faults.Op, name string) error {
		if op == faults.Put && isCommitSegment(name) {
			if hold := in.heldPut.Swap(nil); hold != nil {
				(*hold)()
			}
		}
		return fail(ctx, op, name)
	})
}

// Compress implements kgo.Compressor, which sees every batch before it is sent.
func (in *injector) Compress(dst *bytes.Buffer, batch []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if bytes.Contains(batch, []byte(mendHeader)) {
		if arm := in.onMend.Swap(nil); arm != nil {
			(*arm)()
		}
	}
	return snappy.Compress(dst, batch, flags...)
}

var snappy, _ = kgo.DefaultCompressor(kgo.SnappyCompression()) // the codec is valid

func isCommitSegment(name string) bool {
	return path.Base(path.Dir(name)) == "segments" && path.Ext(name) == ""
}

func (in *injector) obey(o order) {
	land := sync.OnceFunc(func() {
		in.logger.Info("chaos: landed", zap.Int64("order", o.ID))
		in.events.report(event{Landed: o.ID})
	})
	released := make(chan struct{})
	hold := func() { land(); <-released }
	in.logger.Info("chaos: "+string(o.Action), zap.Int64("order", o.ID))
	switch o.Action {
	case begin:
		close(in.begun)
	case release:
		if end := in.releases[o.ID]; end != nil {
			delete(in.releases, o.ID)
			end()
		}
	case holdRequest:
		in.releases[o.ID] = func() { close(released) }
		in.network.Once(o.Key.Int16(), o.When, hold)
	case holdPut:
		in.releases[o.ID] = func() { close(released) }
		in.heldPut.Store(&hold)
	case holdMend:
		in.releases[o.ID] = func() { in.onMend.Store(nil); close(released) }
		in.onMend.Store(new(func() { in.network.Once(o.Key.Int16(), o.When, hold) }))
	case loseReply:
		lost := in.network.LoseReply(o.Key.Int16())
		go func() { <-lost; land() }()
	case failStore:
		in.releases[o.ID] = func() { in.storeFault.Store(nil) }
		in.storeFault.Store(new(sometimesFail(o.Seed, land)))
	case fillDisk:
		in.releases[o.ID] = func() { in.disk.full.Store(nil) }
		in.disk.full.Store(&land)
	}
}

// sometimesFail lets most calls through, so that work of several steps breaks off at any of them.
func sometimesFail(seed uint64, land func()) func() error {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return func() error {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(4) > 0 {
			return nil
		}
		land()
		return errors.New("an injected store error")
	}
}

// disk is the real file system, which runs out of room halfway through each write while full is set.
type disk struct {
	dirbucket.OS
	full atomic.Pointer[func()]
}

// Create implements dirbucket.FS.
func (d *disk) Create(name string) (dirbucket.File, error) {
	file, err := d.OS.Create(name)
	if land := d.full.Load(); err == nil && land != nil {
		return crampedFile{file, name, *land}, nil
	}
	return file, err
}

type crampedFile struct {
	dirbucket.File
	name string
	land func()
}

func (f crampedFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p[:len(p)/2])
	f.land()
	return n, errors.Join(err, &fs.PathError{Op: "write", Path: f.name, Err: syscall.ENOSPC})
}
