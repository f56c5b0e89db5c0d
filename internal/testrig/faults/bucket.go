package faults

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/varve-stream/varve/internal/store/segstore"
)

// Op is an operation on a bucket.
type Op string

// The operations.
const (
	Put    Op = "put"
	Get    Op = "get"
	List   Op = "list"
	Delete Op = "delete"
)

// Hook sees an operation and its name or prefix. It may block, and its error
// becomes the operation's. Several goroutines may call it at once.
type Hook func(ctx context.Context, op Op, name string) error

// Bucket is a segstore.Bucket with hooks, which may be set at any time.
type Bucket struct {
	inner         segstore.Bucket
	before, after atomic.Pointer[Hook]
}

// NewBucket wraps inner, with no hooks.
func NewBucket(inner segstore.Bucket) *Bucket { return &Bucket{inner: inner} }

// Before sets the hook that precedes each operation; its error prevents the operation. Nil clears it.
func (b *Bucket) Before(hook Hook) { b.before.Store(&hook) }

// After sets the hook that follows each successful operation; its error hides the success. Nil clears it.
func (b *Bucket) After(hook Hook) { b.after.Store(&hook) }

// Put implements segstore.Bucket.
func (b *Bucket) Put(ctx context.Context, name string, data []byte) error {
	return b.around(ctx, Put, name, func() error { return b.inner.Put(ctx, name, data) })
}

// Get implements segstore.Bucket.
func (b *Bucket) Get(ctx context.Context, name string) (data []byte, err error) {
	if err := b.around(ctx, Get, name, func() error { data, err = b.inner.Get(ctx, name); return err }); err != nil {
		return nil, err
	}
	return data, nil
}

// PutFrom implements segstore.Streamer. Hooks see it as Put.
func (b *Bucket) PutFrom(ctx context.Context, name string, data *io.SectionReader) error {
	return b.around(ctx, Put, name, func() error { return segstore.Streaming(b.inner).PutFrom(ctx, name, data) })
}

// Open implements segstore.Streamer. Hooks see it as Get.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := call(ctx, b.before.Load(), Get, name); err != nil {
		return nil, err
	}
	file, err := segstore.Streaming(b.inner).Open(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := call(ctx, b.after.Load(), Get, name); err != nil {
		_ = file.Close() // it was not read
		return nil, err
	}
	return file, nil
}

// List implements segstore.Bucket.
func (b *Bucket) List(ctx context.Context, prefix string) (names []string, err error) {
	if err := b.around(ctx, List, prefix, func() error { names, err = b.inner.List(ctx, prefix); return err }); err != nil {
		return nil, err
	}
	return names, nil
}

// Delete implements segstore.Bucket.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	return b.around(ctx, Delete, name, func() error { return b.inner.Delete(ctx, name) })
}

// String says where the wrapped bucket is.
func (b *Bucket) String() string { return b.inner.String() }

func (b *Bucket) around(ctx context.Context, op Op, name string, do func() error) error {
	if err := call(ctx, b.before.Load(), op, name); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return call(ctx, b.after.Load(), op, name)
}

func call(ctx context.Context, hook *Hook, op Op, name string) error {
	if hook == nil || *hook == nil {
		return nil
	}
	return (*hook)(ctx, op, name)
}
