package pebbleshelf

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

	"github.com/varve-stream/varve/internal/spill"
)

// shelf is the keys that start with a number of its own.
type shelf struct {
	disk       *Disk
	start, end []byte
	closed     atomic.Bool
}

var errShelfClosed = errors.New("the partition has been given up")

// NewShelf returns an empty shelf.
func (d *Disk) NewShelf() spill.Shelf {
	n := d.counter.Add(1)
	return &shelf{disk: d, start: binary.BigEndian.AppendUint64(nil, n), end: binary.BigEndian.AppendUint64(nil, n+1)}
}

// read fails if the shelf was closed meanwhile, since it may then have seen it empty.
func (s *shelf) read(from, to []byte, use func(*pebble.Iterator)) error {
	err := s.disk.guarded(func() error {
		it, err := s.disk.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to, UseL6Filters: true})
		if err != nil {
			return err
		}
		use(it)
		return it.Close()
	})
	if err == nil && s.closed.Load() {
		return errShelfClosed
	}
	return err
}

func (s *shelf) Get(keys [][]byte, found func(int, []byte)) error {
	return s.read(s.start, s.end, func(it *pebble.Iterator) {
		full := slices.Clone(s.start)
		for at, key := range keys {
			if full = append(full[:len(s.start)], key...); it.SeekPrefixGE(full) {
				found(at, it.Value())
			} else if it.Error() != nil { // the next seek would forget it
				return
			}
		}
	})
}

func (s *shelf) Scan(from, to []byte, each func(key, value []byte) bool) error {
	return s.read(slices.Concat(s.start, from), slices.Concat(s.start, to), func(it *pebble.Iterator) {
		for ok := it.First(); ok && each(it.Key()[len(s.start):], it.Value()); {
			ok = it.Next()
		}
	})
}

// Write makes a sorted file and hands it over. That costs less than the memtable, and a full disk is an error here and now.
func (s *shelf) Write(entries iter.Seq2[[]byte, []byte]) error {
	d := s.disk
	return d.guarded(func() (err error) {
		path := filepath.Join(d.dir, fmt.Sprint("incoming-", d.counter.Add(1)))
		var writer *sstable.Writer
		full := slices.Clone(s.start)
		for key, value := range entries {
			if writer == nil {
				file, err := d.options.FS.Create(path, vfs.WriteCategoryUnspecified)
				if err != nil {
					return err
				}
				writer = sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, d.db.TableFormat()))
			}
			if full = append(full[:len(s.start)], key...); value == nil {
				err = writer.Delete(full)
			} else {
				err = writer.Set(full, value)
			}
			if err != nil {
				break
			}
		}
		if writer == nil {
			return nil
		}
		if err = errors.Join(err, writer.Close()); err != nil {
			return err
		}
		return d.db.Ingest(context.Background(), []string{path})
	})
}

func (s *shelf) Close() {
	if !s.closed.Swap(true) {
		// A failure is the disk's, which every later call reports.
		_ = s.disk.guarded(func() error {
			return s.disk.db.Excise(context.Background(), pebble.KeyRange{Start: s.start, End: s.end})
		})
	}
}
