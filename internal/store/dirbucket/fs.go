package dirbucket

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
)

// FS is the part of a file system that a Bucket uses. Paths are in the host's
// form, and errors match fs.ErrNotExist and fs.ErrExist as those of package os do.
type FS interface {
	// Mkdir makes one directory, whose parent must exist.
	Mkdir(path string) error
	// Create makes a file that must not exist yet.
	Create(path string) (File, error)
	ReadFile(path string) ([]byte, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	// Rename replaces newPath atomically.
	Rename(oldPath, newPath string) error
	Remove(path string) error
	// SyncDir makes the directory's entries durable.
	SyncDir(path string) error
}

// File is a file that is being written.
type File interface {
	io.WriteCloser
	Sync() error
}

// OS is the real file system.
type OS struct{}

// Mkdir implements FS.
func (OS) Mkdir(path string) error { return os.Mkdir(path, 0o770) }

// Create implements FS.
func (OS) Create(path string) (File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o660)
}

// ReadFile implements FS.
func (OS) ReadFile(path string) ([]byte, error) { return os.ReadFile(path) }

// ReadDir implements FS.
func (OS) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// Rename implements FS.
func (OS) Rename(oldPath, newPath string) error { return os.Rename(oldPath, newPath) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.Remove(path) }

// SyncDir implements FS. Windows cannot sync a directory.
func (OS) SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
