package pebblespill

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/varve-stream/varve/internal/state/spill"
)

// store is the keys that start with a number of its own.
type store struct {
	disk       *Disk
	start, end []byte
	closed     atomic.Bool
	// mostlyHits says that the last Get found most of its keys. The largest filters then only crowd the cache.
	mostlyHits atomic.Bool
}

var errStoreClosed = errors.New("the partition has been given up")

// NewStore returns an empty spill store.
func (d *Disk) NewStore() spill.Store {
	n := d.stores.Add(1)
	return &store{disk: d, start: binary.BigEndian.AppendUint32(nil, n), end: binary.BigEndian.AppendUint32(nil, n+1)}
}

// read fails if the spill store was closed meanwhile, since it may then have seen it empty.
func (s *store) read(from, to []byte, use func(*pebble.Iterator)) error {
	err := s.disk.guarded(func() error {
		it, err := s.disk.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to, UseL6Filters: !s.mostlyHits.Load()})
		if err != nil {
			return err
		}
		use(it)
		return it.Close()
	})
	if err == nil && s.closed.Load() {
		return errStoreClosed
	}
	return err
}

func (s *store) Get(keys [][]byte, found func(int, []byte)) error {
	return s.read(s.start, s.end, func(it *pebble.Iterator) {
		full, hits := slices.Clone(s.start), 0
		defer func() { s.mostlyHits.Store(2*hits > len(keys)) }()
		for at, key := range keys {
			if full = append(full[:len(s.start)], key...); it.SeekPrefixGE(full) {
				found(at, it.Value())
				hits++
			} else if it.Error() != nil { // the next seek would forget it
				return
			}
		}
	})
}

func (s *store) Scan(from, to []byte, each func(key, value []byte) bool) error {
	return s.read(slices.Concat(s.start, from), slices.Concat(s.start, to), func(it *pebble.Iterator) {
		for ok := it.First(); ok && each(it.Key()[len(s.start):], it.Value()); {
			ok = it.Next()
		}
	})
}

// Write makes sorted files and hands them over. That costs less than the memtable, and a full disk is an error here and now.
func (s *store) Write(entries iter.Seq2[[]byte, []byte]) error {
	return s.disk.guarded(func() (err error) {
		files, full := sortedFiles{disk: s.disk}, slices.Clone(s.start)
		for key, value := range entries {
			full = append(full[:len(s.start)], key...)
			if err = files.add(full, value); err != nil {
				break
			}
		}
		if err = errors.Join(err, files.endFile()); err != nil || len(files.paths) == 0 {
			return err
		}
		return s.disk.db.Ingest(context.Background(), files.paths)
	})
}

// sortedFiles writes ascending entries to files of the size that compactions make.
type sortedFiles struct {
	disk   *Disk
	paths  []string
	writer *sstable.Writer
	room   int64
}

func (f *sortedFiles) add(key, value []byte) (err error) {
	if d := f.disk; f.writer == nil {
		path := filepath.Join(d.dir, fmt.Sprint("incoming-", d.files.Add(1)))
		file, err := d.options.FS.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		f.writer = sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, d.db.TableFormat()))
		f.paths, f.room = append(f.paths, path), d.options.TargetFileSizes[0]
	}
	if value == nil {
		err = f.writer.Delete(key)
	} else {
		err = f.writer.Set(key, value)
	}
	f.room -= int64(len(key) + len(value))
	if err == nil && f.room <= 0 {
		return f.endFile()
	}
	return err
}

func (f *sortedFiles) endFile() error {
	writer := f.writer
	f.writer = nil
	if writer == nil {
		return nil
	}
	return writer.Close()
}

func (s *store) Close() {
	if !s.closed.Swap(true) {
		// A failure is the disk's, which every later call reports.
		_ = s.disk.guarded(func() error {
			return s.disk.db.Excise(context.Background(), pebble.KeyRange{Start: s.start, End: s.end})
		})
	}
}
