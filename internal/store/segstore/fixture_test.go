package segstore

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errOutage = errors.New("the bucket is down")

// memory is a bucket's contents, which several memBuckets can share.
type memory struct {
	mu    sync.Mutex
	files map[string][]byte
}

// memBucket is one process's view. Its hook runs before each request and can fail or stall it.
type memBucket struct {
	*memory
	before       func(op, name string) error
	writtenBytes int
}

// hook sets before while a lease's renewal may be reading it.
func (b *memBucket) hook(before func(op, name string) error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.before = before
}

func (b *memBucket) do(ctx context.Context, op, name string, apply func()) error {
	b.mu.Lock()
	before := b.before
	b.mu.Unlock()
	if before != nil {
		if err := before(op, name); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	apply()
	return nil
}

func (b *memBucket) Put(ctx context.Context, name string, data []byte) error {
	return b.do(ctx, "put", name, func() { b.files[name], b.writtenBytes = bytes.Clone(data), b.writtenBytes+len(data) })
}

func (b *memBucket) Get(ctx context.Context, name string) (data []byte, err error) {
	found := false
	if err = b.do(ctx, "get", name, func() { data, found = b.files[name] }); err == nil && !found {
		err = fs.ErrNotExist
	}
	return data, err
}

func (b *memBucket) List(ctx context.Context, prefix string) (names []string, err error) {
	err = b.do(ctx, "list", prefix, func() { names = slices.Sorted(maps.Keys(b.files)) })
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

func (b *memBucket) Delete(ctx context.Context, name string) error {
	return b.do(ctx, "delete", name, func() { delete(b.files, name) })
}

func (b *memBucket) String() string { return "memory" }

// fixture is one process's store.
type fixture struct {
	*Store
	t   *testing.T
	ctx context.Context
	mem *memBucket
}

func newFixture(t *testing.T, opts Options) fixture {
	mem := &memBucket{memory: &memory{files: map[string][]byte{}}}
	return fixture{New(mem, opts), t, t.Context(), mem}
}

// peer returns another process on the same bucket.
func (f fixture) peer() fixture {
	mem := &memBucket{memory: f.mem.memory}
	return fixture{New(mem, f.opts), f.t, f.ctx, mem}
}

func (f fixture) ok(err error) {
	f.t.Helper()
	require.NoError(f.t, err)
}

func (f fixture) write(w *Writer, change string, base bool) Commit {
	f.t.Helper()
	c, err := w.Write(f.ctx, []byte("after "+change), map[string][]byte{"node": []byte(change)}, base)
	f.ok(err)
	return c
}

func (f fixture) commit(w *Writer, change string, base bool) Commit {
	f.t.Helper()
	c := f.write(w, change, base)
	w.Confirm(c)
	return c
}

func (f fixture) read(c Commit) string {
	f.t.Helper()
	head, err := f.Head(f.ctx, 0, c.Name)
	f.ok(err)
	require.Equal(f.t, c, head.clone())
	nodes, err := f.Read(f.ctx, 0, head, nil)
	f.ok(err)
	return string(nodes["node"])
}

func (f fixture) load(partition int32, epoch int64) string {
	f.t.Helper()
	nodes, err := f.Load(f.ctx, partition, epoch)
	f.ok(err)
	return string(nodes["node"])
}

func (f fixture) save(partition int32, epochs ...int64) {
	f.t.Helper()
	for _, epoch := range epochs {
		f.ok(f.Save(f.ctx, partition, epoch, map[string][]byte{"node": []byte("saved")}))
	}
}

// complete acts as a runner that finishes the epochs on partitions 0 and 1.
func (f fixture) complete(epochs ...int64) {
	f.t.Helper()
	f.ok(f.SetIdentity(f.ctx, Identity{Group: "job", ID: "1"}))
	for _, epoch := range epochs {
		f.save(0, epoch)
		f.save(1, epoch)
		f.ok(f.MarkComplete(f.ctx, epoch, f.opts.Now(), []byte("note")))
	}
}

func (f fixture) retained(partition int32) []int64 {
	f.t.Helper()
	epochs, err := f.RetainedEpochs(f.ctx, partition)
	f.ok(err)
	return epochs
}

func (f fixture) paths(prefix string) []string {
	f.t.Helper()
	paths, err := f.peer().list(f.ctx, prefix)
	f.ok(err)
	return paths
}

func (f fixture) retain(epoch int64) *Lease {
	f.t.Helper()
	lease, err := f.Retain(f.ctx, epoch)
	f.ok(err)
	f.t.Cleanup(func() { f.ok(lease.Close()) })
	return lease
}

// once runs do before the first request that matches.
func (f fixture) once(op, nameContains string, do func()) {
	done := false
	f.mem.hook(func(requested, name string) error {
		if !done && requested == op && strings.Contains(name, nameContains) {
			done = true
			do()
		}
		return nil
	})
}

// dieAfter fails every request after the first n.
func (f fixture) dieAfter(n int) {
	f.mem.before = func(string, string) error {
		if n--; n < 0 {
			return errOutage
		}
		return nil
	}
}

func keepAll(concatenated []byte, _ bool) ([]byte, error) { return concatenated, nil }

func clockAhead(by time.Duration) func() time.Time {
	return func() time.Time { return time.Now().Add(by) }
}
