package commit

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/varve-stream/varve/internal/store/dirbucket"
)

var errInjected = errors.New("injected disk error")

// inode is a file or a directory, as it is and as it would be after a power cut.
type inode struct {
	data, syncedData       []byte
	entries, syncedEntries map[string]*inode // nil for a file
}

func newDirectory() *inode {
	return &inode{entries: map[string]*inode{}, syncedEntries: map[string]*inode{}}
}

// loseUnsynced keeps or undoes each unsynced change of a name on its own, and tears unsynced data.
func (n *inode) loseUnsynced(s *scheduler) {
	if n.entries == nil {
		if len(n.data) != len(n.syncedData) {
			n.data = n.data[:s.random.IntN(len(n.data))]
		}
		n.syncedData = n.data
		return
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(n.entries)), maps.Keys(n.syncedEntries))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		// Temporary names are random, so they must not draw from the generator.
		if strings.HasPrefix(name, ".") {
			delete(n.entries, name)
		} else if n.entries[name] != n.syncedEntries[name] && s.random.IntN(3) > 0 {
			n.entries[name] = n.syncedEntries[name]
		}
		if n.entries[name] == nil {
			delete(n.entries, name)
		} else {
			n.entries[name].loseUnsynced(s)
		}
	}
	n.syncedEntries = maps.Clone(n.entries)
}

// disk is one process's way to the shared directory. Without a simulation it
// neither waits nor fails, which is how the checker reads.
type disk struct {
	root *inode
	sim  *simulation
}

// turn is a point at which the process can be descheduled, die or meet an error.
func (d disk) turn(writes bool) error {
	if d.sim == nil {
		return nil
	}
	s := d.sim
	if err := s.await(nil); err != nil {
		return err
	}
	if writes && s.steps < s.diskFullUntil || s.random.Float64() < s.diskErrorRate {
		s.current.storeErrs++
		return errInjected
	}
	return nil
}

func (d disk) find(path string) *inode {
	n := d.root
	for name := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		if n != nil && name != "" {
			n = n.entries[name]
		}
	}
	return n
}

// at runs do on what is at path.
func (d disk) at(path string, writes bool, do func(*inode) error) error {
	if err := d.turn(writes); err != nil {
		return err
	}
	n := d.find(path)
	if n == nil {
		return fs.ErrNotExist
	}
	return do(n)
}

func (d disk) add(path string, n *inode) error {
	return d.at(filepath.Dir(path), true, func(dir *inode) error {
		if dir.entries[filepath.Base(path)] != nil {
			return fs.ErrExist
		}
		dir.entries[filepath.Base(path)] = n
		return nil
	})
}

func (d disk) Mkdir(path string) error { return d.add(path, newDirectory()) }

func (d disk) Create(path string) (dirbucket.File, error) {
	f := file{d, &inode{}}
	return f, d.add(path, f.inode)
}

func (d disk) ReadFile(path string) (data []byte, err error) {
	err = d.at(path, false, func(n *inode) error { data = slices.Clone(n.data); return nil })
	return data, err
}

func (d disk) ReadDir(path string) (entries []fs.DirEntry, err error) {
	listing := fstest.MapFS{}
	err = d.at(path, false, func(dir *inode) error {
		for name, n := range dir.entries {
			if listing[name] = (&fstest.MapFile{}); n.entries != nil {
				listing[name].Mode = fs.ModeDir
			}
		}
		entries, err = listing.ReadDir(".")
		return err
	})
	return entries, err
}

func (d disk) Rename(oldPath, newPath string) error {
	return d.at(oldPath, true, func(n *inode) error {
		delete(d.find(filepath.Dir(oldPath)).entries, filepath.Base(oldPath))
		d.find(filepath.Dir(newPath)).entries[filepath.Base(newPath)] = n
		return nil
	})
}

func (d disk) Remove(path string) error {
	return d.at(path, false, func(n *inode) error {
		if len(n.entries) > 0 {
			return errors.New("directory not empty")
		}
		delete(d.find(filepath.Dir(path)).entries, filepath.Base(path))
		return nil
	})
}

func (d disk) SyncDir(path string) error {
	return d.at(path, false, func(dir *inode) error { dir.syncedEntries = maps.Clone(dir.entries); return nil })
}

type file struct {
	disk disk
	*inode
}

func (f file) Write(data []byte) (int, error) {
	f.data = append(f.data, data...)
	return len(data), nil
}

func (f file) Sync() error {
	err := f.disk.turn(true)
	if err == nil {
		f.syncedData = f.data
	}
	return err
}

func (file) Close() error { return nil }
