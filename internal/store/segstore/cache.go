package segstore

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
)

// Cache keeps copies of segments, which never change, in a local folder of its own, and drops
// the least recently used. It holds nothing unless it is started, and a nil Cache never does.
type Cache struct {
	mu sync.Mutex
	// dir is empty while the cache is off.
	dir  string
	warn func(error)
	// used includes the copies that are being made.
	limit, used int64
	byPath      map[string]*list.Element
	byUse       list.List // of *segmentCopy, the latest first
}

type segmentCopy struct {
	path string
	size int64
	dir  string
	file *os.File
	err  error
}

// cost counts the disk block that the smallest file takes.
func (c *segmentCopy) cost() int64 { return max(c.size, 4<<10) }

// WithCache returns the same store with a cache for loads and merges, or with none for nil.
// A store that is not remote gains nothing from one, and comes back as it is.
func (s *Store) WithCache(cache *Cache) *Store {
	if !s.IsRemote() {
		return s
	}
	cached := *s
	cached.cache = cache
	return &cached
}

// IsRemote reports whether the store is on a server. It is false for nil.
func (s *Store) IsRemote() bool { return s != nil && s.metered() }

// Start makes the folder under parent, or under the system's temporary folder if that is empty.
// If the disk fails, now or later, the cache turns itself off and calls warn once.
func (c *Cache) Start(parent string, limitBytes int64, warn func(error)) {
	dir, err := os.MkdirTemp(parent, "varve-segments-")
	if err != nil {
		warn(err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dir, c.limit, c.used, c.warn, c.byPath = dir, limitBytes, 0, warn, map[string]*list.Element{}
}

// Stop removes the folder.
func (c *Cache) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turnOff(nil)
}

func (c *Cache) turnOff(cause error) {
	if c.dir == "" {
		return
	}
	if cause = errors.Join(cause, os.RemoveAll(c.dir)); cause != nil {
		c.warn(cause)
	}
	c.dir, c.byPath = "", nil
	c.byUse.Init()
}

// begin makes room for a copy. It returns nil if there is to be none.
func (c *Cache) begin(path string, size int64) *segmentCopy {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	made := &segmentCopy{path: path, size: size, dir: c.dir}
	if c.dir == "" || c.byPath[path] != nil || made.cost() > c.limit {
		return nil
	}
	for c.used+made.cost() > c.limit {
		if c.byUse.Len() == 0 {
			return nil
		}
		c.drop(c.byUse.Back())
	}
	made.file, made.err = os.CreateTemp(c.dir, "")
	if made.err != nil {
		c.turnOff(made.err)
		return nil
	}
	c.used += made.cost()
	return made
}

// Write never fails, so that the reading which it copies goes on.
func (c *segmentCopy) Write(data []byte) (int, error) {
	if c.err == nil {
		_, c.err = c.file.Write(data)
	}
	return len(data), nil
}

func (c *Cache) finish(made *segmentCopy, whole bool) {
	err := errors.Join(made.err, made.file.Close())
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case made.dir != c.dir: // the cache was turned off meanwhile
	case err != nil:
		c.turnOff(err)
	case whole && c.byPath[made.path] == nil:
		c.byPath[made.path] = c.byUse.PushFront(made)
	default:
		c.discard(made)
	}
}

func (c *Cache) add(path string, size int64, from io.Reader) {
	if made := c.begin(path, size); made != nil {
		_, err := io.Copy(made, from)
		c.finish(made, err == nil)
	}
}

func (c *Cache) drop(entry *list.Element) {
	kept := c.byUse.Remove(entry).(*segmentCopy)
	delete(c.byPath, kept.path)
	c.discard(kept)
}

func (c *Cache) discard(kept *segmentCopy) {
	c.used -= kept.cost()
	_ = os.Remove(kept.file.Name()) // it may be gone already, and otherwise goes with the folder
}

func (c *Cache) forget(path string) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.byPath[path]; entry != nil {
		c.drop(entry)
	}
}

// find returns the name of a segment's copy, if there is one.
func (c *Cache) find(path string) string {
	if c == nil {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.byPath[path]
	if entry == nil {
		return ""
	}
	c.byUse.MoveToFront(entry)
	return entry.Value.(*segmentCopy).file.Name()
}

// open returns a copy that has passed its checksum, or nil. It is checked
// before it is used, since pieces that were given out cannot be taken back.
func (c *Cache) open(ctx context.Context, path string) *os.File {
	name := c.find(path)
	if name == "" {
		return nil
	}
	file, err := os.Open(name)
	if err == nil {
		if _, err = new(scanner).scan(segmentFormat, path, cancellable{ctx, file}); err == nil {
			_, err = file.Seek(0, io.SeekStart)
		}
		if err == nil {
			return file
		}
		_ = file.Close() // it was only read
	}
	if ctx.Err() == nil {
		c.forget(path)
	}
	return nil
}

// readSegment calls read once, with the cached copy if that is sound. Read checks the whole file.
func (s *Store) readSegment(ctx context.Context, partition int32, ref Ref, commitSeq uint64, read func(io.Reader) error) error {
	path := segmentPath(partition, ref.Name)
	if file := s.cache.open(ctx, path); file != nil {
		defer file.Close()
		err := read(cancellable{ctx, file})
		if err != nil && ctx.Err() == nil && !errors.As(err, new(visitError)) {
			// The next try asks the bucket, which alone can say that a segment is damaged.
			s.cache.forget(path)
			err = fmt.Errorf("its copy on local disk failed: %s", err.Error())
		}
		return s.fileError("read", path, err)
	}
	found, err := s.readFile(ctx, path, func(file io.Reader) (err error) {
		if made := s.cache.begin(path, ref.Size); made != nil {
			defer func() { s.cache.finish(made, err == nil) }()
			file = io.TeeReader(file, made)
		}
		return read(file)
	})
	if err == nil && !found {
		err = s.missingSegment(ctx, partition, path, commitSeq)
	}
	return err
}

// forgetLost drops the copies of segments that the bucket no longer has, so that nobody builds on them.
func (s *Store) forgetLost(ctx context.Context, partition int32, refs []Ref) error {
	if !slices.ContainsFunc(refs, func(ref Ref) bool { return s.cache.find(segmentPath(partition, ref.Name)) != "" }) {
		return nil
	}
	listed, err := s.list(ctx, partitionDir(partition)+segmentsDir)
	if err != nil {
		return err
	}
	for _, ref := range refs {
		if path := segmentPath(partition, ref.Name); !slices.Contains(listed, path) {
			s.cache.forget(path)
		}
	}
	return nil
}
