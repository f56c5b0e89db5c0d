// Package segstore is the engine of the built-in state stores: immutable
// segments, and small pointers to lists of them, in any Bucket. Processes share
// a bucket with no lock and no compare-and-swap. docs/store-format.md gives the layout.
//
// Errors that wrap frame.ErrCorrupt or frame.ErrNewer are permanent; the
// bucket's own errors wrap neither. Only a Lease starts a goroutine.
package segstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/varve-stream/varve/internal/base/frame"
)

const (
	// LiveEpoch names the running state.
	LiveEpoch int64 = -1
	// HeaderKey is the name under which Load and Read return a commit's header.
	HeaderKey = "__header"

	defaultKeepEpochs     = 100
	defaultLeaseTTL       = time.Minute
	defaultMergeAfter     = 16
	defaultCommitInterval = 200 * time.Millisecond
	meteredCommitInterval = time.Second
	idLength              = 16
)

// Bucket holds named blobs. A finished Put or Delete is seen by every later call, from any process.
type Bucket interface {
	// Put is atomic and durable.
	Put(ctx context.Context, name string, data []byte) error
	// Get returns an error that matches fs.ErrNotExist for a missing name.
	Get(ctx context.Context, name string) ([]byte, error)
	// List returns, sorted, the full names at any depth under prefix, which ends in a slash.
	List(ctx context.Context, prefix string) ([]string, error)
	// Delete succeeds for a missing name.
	Delete(ctx context.Context, name string) error
	String() string
}

// Options configures a Store. Zero values are the defaults.
type Options struct {
	// An epoch stays while KeepEpochs or KeepAge covers it. With neither set, the newest 100 stay,
	// and those that the last setting on this store covers.
	KeepEpochs int
	KeepAge    time.Duration
	// LeaseTTL is how long a lease outlives its last renewal: a minute by default.
	LeaseTTL time.Duration
	// MergeAfter is the length of segment list at which merging starts: 16 by default.
	MergeAfter int
	// RebaseAfterBytes is the size of merge from which OutgrewBase can be true: 512 KiB by default.
	RebaseAfterBytes int64
	// LargeBytes is the size above which nodes are written as a stream, and apart from their head: 8 MiB by default.
	LargeBytes int64
	// Holder names this process in its leases: the host and process id by default.
	Holder string
	Now    func() time.Time
	// NewID returns up to 64 letters, digits, hyphens and underscores that no process has returned before.
	NewID func() string
}

// Store is the engine on one bucket. It is safe for concurrent use.
type Store struct {
	bucket Bucket
	opts   Options
	cache  *Cache
}

// New returns the store in bucket, without touching the bucket.
func New(bucket Bucket, opts Options) *Store {
	if opts.LeaseTTL <= 0 {
		opts.LeaseTTL = defaultLeaseTTL
	}
	if opts.MergeAfter <= 0 {
		opts.MergeAfter = defaultMergeAfter
	}
	if opts.RebaseAfterBytes <= 0 {
		opts.RebaseAfterBytes = 512 << 10
	}
	if opts.LargeBytes <= 0 {
		opts.LargeBytes = 8 << 20
	}
	if opts.Holder == "" {
		host, _ := os.Hostname() // the process id alone still helps
		opts.Holder = fmt.Sprintf("%s/%d", host, os.Getpid())
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.NewID == nil {
		opts.NewID = func() string { return strings.ToLower(rand.Text()[:idLength]) }
	}
	return &Store{bucket: bucket, opts: opts}
}

// String says where the store is.
func (s *Store) String() string { return s.bucket.String() }

// SuggestedCommitInterval is longer where requests cost money. A nil Store,
// which stands for any other kind of store, gives the default.
func (s *Store) SuggestedCommitInterval() time.Duration {
	if s != nil && s.metered() {
		return meteredCommitInterval
	}
	return defaultCommitInterval
}

// metered reports whether the bucket says that it charges for each request.
func (s *Store) metered() bool {
	bucket, ok := s.bucket.(interface{ Metered() bool })
	return ok && bucket.Metered()
}

func (s *Store) newID() (string, error) {
	id := s.opts.NewID()
	if !validID(id) {
		return "", fmt.Errorf("store %s: NewID returned %q, which cannot be part of a name", s, id)
	}
	return id, nil
}

// fileError adds the action and the file to err, which may be nil.
func (s *Store) fileError(action, path string, err error) error {
	if err == nil {
		return nil
	}
	return &FileError{Path: path, Err: err, action: action, store: s.String()}
}

// FileError says which file an action failed on.
type FileError struct {
	Path          string
	Err           error
	action, store string
}

func (e *FileError) Error() string {
	return fmt.Sprintf("%s %s in store %s: %v", e.action, e.Path, e.store, e.Err)
}

func (e *FileError) Unwrap() error { return e.Err }

func (s *Store) put(ctx context.Context, path string, data []byte) error {
	return s.fileError("write", path, s.bucket.Put(ctx, path, data))
}

func (s *Store) get(ctx context.Context, path string) (data []byte, found bool, err error) {
	data, err = s.bucket.Get(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return data, err == nil, s.fileError("read", path, err)
}

func (s *Store) list(ctx context.Context, prefix string) ([]string, error) {
	paths, err := s.bucket.List(ctx, prefix)
	return paths, s.fileError("list", prefix, err)
}

// remove deletes in order, and stops at the first failure.
func (s *Store) remove(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		if err := s.bucket.Delete(ctx, path); err != nil {
			return s.fileError("delete", path, err)
		}
		s.cache.forget(path)
	}
	return nil
}

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", frame.ErrCorrupt, fmt.Sprintf(format, args...))
}

func unreadable(err error) bool {
	return errors.Is(err, frame.ErrCorrupt) || errors.Is(err, frame.ErrNewer)
}

func checkAddress(partition int32, epoch int64) error {
	if partition < 0 {
		return fmt.Errorf("partition %d is negative", partition)
	}
	if epoch < LiveEpoch {
		return fmt.Errorf("epoch %d is neither LiveEpoch (-1) nor a barrier epoch (0 or more)", epoch)
	}
	return nil
}

func checkBarrierEpoch(epoch int64) error {
	if epoch < 0 {
		return fmt.Errorf("epoch %d is not a barrier epoch (0 or more)", epoch)
	}
	return nil
}
