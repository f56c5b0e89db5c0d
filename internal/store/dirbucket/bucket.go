// Package dirbucket keeps named blobs in a directory, with atomic and durable
// writes. It takes no locks, so processes can share the directory and die at any time.
package dirbucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// A temporary file is named tempPrefix, its Unix time, "-" and a random part.
	tempPrefix = ".varve-tmp-"
	// Removing a live writer's file too early only fails that write.
	tempLifetime = time.Hour
)

// Bucket is a directory of blobs. Names are relative paths with forward slashes.
type Bucket struct {
	fs   FS
	root string
	// durableDirs holds the directories whose own entries this Bucket has synced.
	durableDirs sync.Map
}

// New returns the bucket in dir, which the first Put creates.
func New(dir string) *Bucket { return NewOn(OS{}, dir) }

// NewOn is New on another file system.
func NewOn(fsys FS, dir string) *Bucket { return &Bucket{fs: fsys, root: filepath.Clean(dir)} }

// String returns the directory.
func (b *Bucket) String() string { return b.root }

// Put stores data under name. After an error the name holds the old data, or
// all of the new if only the final sync failed.
func (b *Bucket) Put(ctx context.Context, name string, data []byte) error {
	return b.put(ctx, name, func(file io.Writer) error { _, err := file.Write(data); return err })
}

// PutFrom is Put for a file that may be too large to hold.
func (b *Bucket) PutFrom(ctx context.Context, name string, data *io.SectionReader) error {
	return b.put(ctx, name, func(file io.Writer) (err error) {
		const pieceBytes = 128 << 10
		buffer := make([]byte, min(data.Size(), pieceBytes))
		for at := int64(0); at < data.Size() && err == nil; at += pieceBytes {
			piece := buffer[:min(data.Size()-at, pieceBytes)]
			if _, err = io.ReadFull(io.NewSectionReader(data, at, pieceBytes), piece); err == nil {
				_, err = file.Write(piece)
			}
			err = errors.Join(err, ctx.Err())
		}
		return err
	})
}

func (b *Bucket) put(ctx context.Context, name string, write func(io.Writer) error) error {
	path, err := b.locate(ctx, name)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	temp := filepath.Join(dir, fmt.Sprintf("%s%d-%s", tempPrefix, time.Now().Unix(), rand.Text()))
	file, err := b.create(temp)
	if errors.Is(err, fs.ErrNotExist) {
		b.durableDirs.Clear() // someone removed a directory that we made
		file, err = b.create(temp)
	}
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close(), ctx.Err()); err == nil {
		err = b.fs.Rename(temp, path)
	}
	if err != nil {
		return errors.Join(err, ignoreMissing(b.fs.Remove(temp)))
	}
	return b.fs.SyncDir(dir)
}

// Get returns the data under name, or an error that matches fs.ErrNotExist.
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, error) {
	path, err := b.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	return b.fs.ReadFile(path)
}

// Open is Get for a file that may be too large to hold.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if _, isReal := b.fs.(OS); !isReal {
		data, err := b.Get(ctx, name)
		return io.NopCloser(bytes.NewReader(data)), err
	}
	path, err := b.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Delete removes name if it exists. It is durable because callers depend on the
// order of deletions: a pointer must not outlive its target in a power cut.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	path, err := b.locate(ctx, name)
	if err != nil {
		return err
	}
	if err := ignoreMissing(b.fs.Remove(path)); err != nil {
		return err
	}
	return ignoreMissing(b.fs.SyncDir(filepath.Dir(path)))
}

// List returns, sorted, the names under prefix, which is empty or ends in a
// slash. It also removes the temporary files of writers that died long ago.
func (b *Bucket) List(ctx context.Context, prefix string) ([]string, error) {
	dir := b.root
	if prefix != "" {
		name, ok := strings.CutSuffix(prefix, "/")
		if !ok {
			return nil, fmt.Errorf("list %q in %s: a prefix must end in a slash", prefix, b.root)
		}
		var err error
		if dir, err = b.locate(ctx, name); err != nil {
			return nil, err
		}
	}
	names, err := b.walk(ctx, nil, dir, prefix)
	slices.Sort(names)
	return names, err
}

func (b *Bucket) walk(ctx context.Context, names []string, dir, prefix string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := b.fs.ReadDir(dir)
	if err = ignoreMissing(err); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir():
			if names, err = b.walk(ctx, names, filepath.Join(dir, name), prefix+name+"/"); err != nil {
				return nil, err
			}
		case !strings.HasPrefix(name, tempPrefix):
			names = append(names, prefix+name)
		case isStale(name):
			_ = b.fs.Remove(filepath.Join(dir, name)) // a reader without write access must still list
		}
	}
	return names, nil
}

func isStale(tempName string) bool {
	stamp, _, _ := strings.Cut(strings.TrimPrefix(tempName, tempPrefix), "-")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	return err == nil && time.Since(time.Unix(seconds, 0)) > tempLifetime
}

func (b *Bucket) locate(ctx context.Context, name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil || name == "." || strings.HasPrefix(filepath.Base(local), tempPrefix) {
		return "", fmt.Errorf("%q is not a valid name in %s", name, b.root)
	}
	return filepath.Join(b.root, local), ctx.Err()
}

func (b *Bucket) create(path string) (File, error) {
	if err := b.makeDurable(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return b.fs.Create(path)
}

// makeDurable creates dir and syncs its entry. It syncs directories that exist
// too, since whoever made them may have died before doing so.
func (b *Bucket) makeDurable(dir string) error {
	if _, done := b.durableDirs.Load(dir); done {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent == dir {
		return nil
	}
	if err := b.makeDurable(parent); err != nil {
		return err
	}
	made := b.fs.Mkdir(dir)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return made
	}
	// What already stood at or above the root may be unreadable or mounted read-only.
	inherited := made != nil && len(dir) <= len(b.root)
	if err := b.fs.SyncDir(parent); err != nil && !inherited {
		return errors.Join(err, b.undoMkdir(dir, made))
	}
	b.durableDirs.Store(dir, true)
	return nil
}

// undoMkdir keeps a retry from taking our unsynced directory for an inherited one.
func (b *Bucket) undoMkdir(dir string, made error) error {
	if made != nil {
		return nil
	}
	return b.fs.Remove(dir)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
