package statestore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// Retention says which barrier epochs a store keeps. The zero value keeps the
// newest 100, and all that the job's last setting covers. With both fields set, an epoch
// stays while either covers it. The newest complete epoch and leased epochs always stay.
type Retention struct {
	// Epochs keeps this many of the newest epochs.
	Epochs int
	// Age keeps the epochs that are younger than this.
	Age time.Duration
}

type facade = segstore.Facade

// FileColumnarStateStore is the store on a directory, which all members of a
// group share. Make one with [NewFileColumnarStateStore]. It is a
// [ColumnarStateStore], an [EpochLister] and an [EpochRetainer].
type FileColumnarStateStore struct{ facade }

var _ interface {
	ColumnarStateStore
	EpochLister
	EpochRetainer
} = (*FileColumnarStateStore)(nil)

// NewFileColumnarStateStore opens the store in dir. It creates nothing until the first write.
func NewFileColumnarStateStore(dir string, retention Retention) (*FileColumnarStateStore, error) {
	if dir == "" {
		return nil, errors.New("the state directory is not set; give a path that every member of the group shares")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("resolve the state directory: %w", err)
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("the state directory %s is a file; give a directory, or a path that does not exist yet", dir)
	}
	methods, err := segstore.NewFacade(directory{dirbucket.New(dir)}, retention.Epochs, retention.Age)
	if err != nil {
		return nil, err
	}
	return &FileColumnarStateStore{methods}, nil
}

type directory struct{ *dirbucket.Bucket }

// WithoutUpkeep returns the same directory, with listings that leave old temporary files alone.
func (d directory) WithoutUpkeep() segstore.Bucket { return dirbucket.NewOn(noRemoval{}, d.String()) }

type noRemoval struct{ dirbucket.OS }

func (noRemoval) Remove(string) error { return errors.ErrUnsupported }
