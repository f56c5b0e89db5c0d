package statecache

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const folderPrefix, lockName = "varve-cache-", "in-use"

// folder is one process's. The system ends its lock when the process dies.
type folder struct {
	path string
	lock io.Closer
}

func claimFolder(dir string) (*folder, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), folderPrefix) {
			removeIfAbandoned(filepath.Join(dir, entry.Name()))
		}
	}
	// It takes its name only once it is locked, so that nobody takes it for abandoned.
	fresh, err := os.MkdirTemp(dir, "new-"+folderPrefix)
	if err != nil {
		return nil, err
	}
	own := &folder{path: filepath.Join(dir, strings.TrimPrefix(filepath.Base(fresh), "new-"))}
	if own.lock, err = vfs.Default.Lock(filepath.Join(fresh, lockName)); err == nil {
		open.Store(own.path, true)
		err = os.Rename(fresh, own.path)
	}
	if err != nil {
		_ = os.RemoveAll(fresh) // the first error says more
	}
	return own, err
}

// open has the folders of this process, whose own locks would not stop it.
var open sync.Map

func removeIfAbandoned(path string) {
	if _, ours := open.Load(path); ours {
		return
	}
	// Without the lock's file it only has a name like ours.
	if _, err := os.Stat(filepath.Join(path, lockName)); err != nil {
		return
	}
	if lock, err := vfs.Default.Lock(filepath.Join(path, lockName)); err == nil {
		_ = (&folder{path, lock}).remove() // it may be another user's, and only takes room
	}
}

func (f *folder) remove() error {
	defer open.Delete(f.path)
	return errors.Join(os.RemoveAll(f.path), f.lock.Close())
}
