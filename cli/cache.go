package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/varve-stream/varve/internal/base/goruntime"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statecache"
)

// cacheFlags say how much memory state may take, and where the rest goes.
type cacheFlags struct{ memory, dir string }

func (f *cacheFlags) bindCache(flags *pflag.FlagSet) {
	flags.StringVar(&f.memory, "state-memory", "", "keep state within this `SIZE` of memory, such as 2GiB, and its cold keys on local disk")
	flags.StringVar(&f.dir, "state-cache", "", "the local `DIR` for the cold keys; by default one in the user's cache folder")
}

// openCache returns nil for no cap. The cache is closed when the command ends.
func (a *app) openCache(f cacheFlags) (runner.StateCache, error) {
	if f.memory == "" {
		return nil, nil
	}
	size, err := humanize.ParseBytes(f.memory)
	if err != nil || size > math.MaxInt64 {
		return nil, wrongCallf("--state-memory takes a size, such as 512MiB or 2GiB, not %q", f.memory)
	}
	if f.dir == "" {
		base, _ := os.UserCacheDir() // first, since the temporary folder is often in memory
		f.dir = filepath.Join(cmp.Or(base, os.TempDir()), "varve")
	}
	cache, err := statecache.Open(f.dir, int64(size))
	switch {
	case errors.As(err, new(*fs.PathError)):
		return nil, err
	case err != nil:
		return nil, wrongCallf("--state-memory: %w", err)
	}
	goruntime.CollectSooner()
	a.cleanups = append(a.cleanups, cache.Close)
	return cache, nil
}
