package segstore

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// replayPairs applies pairs of a key and a value, of which "-" is a tombstone.
func replayPairs(state map[byte]byte, pairs []byte, keepTombstones bool) map[byte]byte {
	for i := 0; i < len(pairs); i += 2 {
		if state[pairs[i]] = pairs[i+1]; pairs[i+1] == '-' && !keepTombstones {
			delete(state, pairs[i])
		}
	}
	return state
}

func spellPairs(state map[byte]byte) (pairs []byte) {
	for key, value := range state {
		pairs = append(pairs, key, value)
	}
	return pairs
}

func mergePairs(pairs []byte, fromBase bool) ([]byte, error) {
	return spellPairs(replayPairs(map[byte]byte{}, pairs, !fromBase)), nil
}

func TestAFollowerAgreesWithAColdRead(t *testing.T) {
	var continued, restarted, overMerges, interrupted int
	for seed := range uint64(20) {
		f, random := newFixture(t, Options{MergeAfter: 4}), rand.New(rand.NewPCG(seed, 0))
		w, truth, copied, trail := f.Own(0, Commit{}), map[byte]byte{}, map[byte]byte{}, Trail{}
		var commits []Commit
		for step := range 300 {
			change := []byte{'a' + byte(random.IntN(20)), "-123"[random.IntN(4)]}
			replayPairs(truth, change, false)
			isBase := step == 0 || random.IntN(60) == 0
			if isBase {
				change = nil
				for range 1000 { // so that some merges leave the base alone
					change = append(change, '0'+byte(random.IntN(40)), byte(random.Uint32()))
				}
				replayPairs(truth, change, false)
				change = append(change, spellPairs(truth)...)
			}
			f.write(w, "z9", false) // never confirmed
			commits = append(commits, f.commit(w, string(change), isBase))
			f.ok(w.Merge(f.ctx, mergePairs))
			if random.IntN(4) == 0 {
				f.ok(w.Collect(f.ctx))
			}
			if random.IntN(4) > 0 {
				continue
			}
			// A slow follower works from a commit whose segments may be gone.
			for _, at := range []int{max(0, step-random.IntN(3)), step} {
				c := commits[at]
				if !trail.LeadsTo(c) {
					copied, trail, restarted = map[byte]byte{}, Trail{}, restarted+1
				} else if continued++; trail.seq > 0 {
					for _, ref := range c.Segments {
						if seq, _ := ref.number(); seq > trail.seq && strings.HasSuffix(ref.Name, mergedSuffix) {
							overMerges++
						}
					}
				}
				err := f.Follow(f.ctx, 0, &trail, c, func(_ string, pairs []byte) error { replayPairs(copied, pairs, false); return nil })
				if at == step {
					f.ok(err)
				} else if err != nil {
					interrupted++
				}
			}
			require.True(t, maps.Equal(truth, copied), "seed %d, step %d", seed, step)
			require.Equal(t, replayPairs(map[byte]byte{}, []byte(f.read(commits[step])), false), copied)
		}
	}
	require.NotContains(t, []int{continued, restarted, overMerges, interrupted}, 0, "a case went untried")
}

func TestATrailLeadsNowhereAfterHalfASegmentOrOffItsLine(t *testing.T) {
	f := newFixture(t, Options{})
	w := f.Own(0, Commit{})
	first := f.commit(w, "a1", true)
	rival := f.write(w, "b1", false)
	second := f.commit(w, "b2", false)
	var trail, torn Trail
	f.ok(f.Follow(f.ctx, 0, &trail, second, func(string, []byte) error { return nil }))
	require.True(t, trail.LeadsTo(second))
	require.False(t, trail.LeadsTo(first))
	require.False(t, trail.LeadsTo(rival))
	require.Error(t, f.Follow(f.ctx, 0, &torn, second, func(string, []byte) error { return ErrSuperseded }))
	require.False(t, torn.LeadsTo(second))
	f.ok(f.CheckListed(f.ctx, 0, second))
	f.ok(f.mem.Delete(f.ctx, segmentPath(0, first.Name)))
	require.ErrorContains(t, f.CheckListed(f.ctx, 0, second), first.Name)
}
