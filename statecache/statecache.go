// Package statecache lets a member's state outgrow its memory, by keeping cold keys on local disk.
//
//	cache, err := statecache.Open("/var/cache/orders", 1<<30)
//	defer cache.Close()
//	config := runner.Config{StateCache: cache, ...}
//
// The disk holds only copies: losing it loses nothing, and a new process starts with none.
package statecache

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

// leastMemory is the smallest budget in which a batch of records still makes headway.
const leastMemory = 64 << 10

type handle = spill.Handle

// Cache is a budget of memory, and a place for what is beyond it. It is for one member.
type Cache struct {
	handle
	folder *folder
	disk   *pebblespill.Disk
}

// Open makes a folder of its own in dir, and removes any there that dead processes have left.
// Memory is in bytes. Half of it is for keys in use, and the rest for reading and writing the disk.
func Open(dir string, memory int64) (*Cache, error) {
	if memory < leastMemory {
		return nil, fmt.Errorf("%d bytes of memory for state are too few to work in: give at least 64KiB, and for speed 64MiB or more", memory)
	}
	own, err := claimFolder(dir)
	if err != nil {
		return nil, spill.Failure(dir, err)
	}
	disk, err := pebblespill.Open(own.path, memory/4, nil)
	if err != nil {
		return nil, errors.Join(err, own.remove())
	}
	budget := &spill.Budget{Limit: memory / 2, MaxKeyBytes: max(memory/2, 1<<20), Dir: own.path, NewStore: disk.NewStore}
	return &Cache{spill.NewHandle(budget), own, disk}, nil
}

// Close removes the cache's folder. The member must have stopped.
func (c *Cache) Close() error {
	c.disk.Close()
	return c.folder.remove()
}
