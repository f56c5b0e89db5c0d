package segstore

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// countRequests returns a count of the requests from now on, by "op name".
func (f fixture) countRequests() map[string]int {
	counts := map[string]int{}
	f.mem.hook(func(op, name string) error { counts[op+" "+name]++; return nil })
	return counts
}

func TestLoadingACommitFetchesItsHeadOnce(t *testing.T) {
	f := newFixture(t, Options{})
	w := f.Own(0, Commit{})
	f.commit(w, "a", true)
	head := f.commit(w, "b", false)
	requests := f.countRequests()
	require.Equal(t, "ab", f.read(head))
	require.Equal(t, 1, requests["get "+segmentPath(0, head.Name)])
}

func TestLeasingACompleteEpochListsOnlyOnePartition(t *testing.T) {
	f := newFixture(t, Options{})
	f.complete(3)
	requests := f.countRequests()
	f.retain(3)
	for request := range requests {
		require.False(t, strings.HasSuffix(request, partitionsDir), request)
	}
}

type meteredBucket struct{ Bucket }

func (meteredBucket) Metered() bool { return true }

func TestAnIdlePartitionRestsFromCollectingWhereRequestsCost(t *testing.T) {
	f := newFixture(t, Options{})
	f.bucket = meteredBucket{f.mem}
	w, requests := f.Own(0, Commit{}), f.countRequests()
	listings := func() int {
		f.ok(w.Collect(f.ctx))
		return requests["list "+partitionDir(0)]
	}
	f.commit(w, "a", true)
	require.Equal(t, 1, listings())
	require.Equal(t, 1, listings())
	f.commit(w, "b", false)
	require.Equal(t, 2, listings())
	f.opts.Now = clockAhead(meteredRest)
	require.Equal(t, 3, listings())
}
