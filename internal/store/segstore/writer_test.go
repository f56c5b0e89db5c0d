package segstore

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/frame"
)

func TestOnlyConfirmedCommitsAreBuiltOn(t *testing.T) {
	f := newFixture(t, Options{})
	w := f.Own(0, Commit{})
	f.commit(w, "a", false)
	aborted := f.write(w, "x", false)
	f.dieAfter(0)
	_, err := w.Write(f.ctx, nil, nil, false)
	require.ErrorIs(t, err, errOutage)
	f.mem.before = nil
	c := f.commit(w, "b", false)
	require.NotEqual(t, aborted.Name, c.Name)
	require.Equal(t, "ab", f.read(c))

	var progress [][2]int64
	nodes, err := f.Read(f.ctx, 0, c, func(done, total int64) { progress = append(progress, [2]int64{done, total}) })
	f.ok(err)
	require.Equal(t, "after b", string(nodes[HeaderKey]))
	total := totalSize(c.Segments)
	require.Equal(t, [][2]int64{{c.Segments[0].Size, total}, {total, total}}, progress)

	require.Equal(t, "abc", f.read(f.commit(f.Own(0, c), "c", false)))
	require.Equal(t, "z", f.read(f.commit(w, "z", true)))
	_, err = w.Write(f.ctx, nil, map[string][]byte{HeaderKey: nil}, false)
	require.ErrorContains(t, err, "reserved")
}

func TestHeadRefusesForeignNamesWithoutARequest(t *testing.T) {
	f := newFixture(t, Options{})
	f.dieAfter(0)
	for _, name := range []string{"", "host-1", "1-a", "000000000001-", "000000000001-../x", "000000000001-a.merged", inlineName} {
		_, err := f.Head(f.ctx, 0, name)
		require.ErrorIs(t, err, frame.ErrCorrupt, name)
	}
}

func TestLateSaveNeverReplacesANewerOne(t *testing.T) {
	f := newFixture(t, Options{})
	w := f.Own(0, Commit{})
	older, newer := f.commit(w, "a", false), f.commit(w, "b", false)
	late := f.peer()
	late.once("put", liveDir, func() { f.ok(f.SaveCommit(f.ctx, 0, LiveEpoch, newer)) })
	for range 2 {
		f.ok(late.SaveCommit(f.ctx, 0, LiveEpoch, older))
		require.Equal(t, "ab", f.load(0, LiveEpoch))
	}
	f.ok(w.Collect(f.ctx))
	require.Len(t, f.paths("partitions/0/live/"), 1)
}

func TestNewest(t *testing.T) {
	f := newFixture(t, Options{MergeAfter: 2})
	expect := func(want Commit, standing Standing) {
		t.Helper()
		live, status, err := f.Newest(f.ctx, 0)
		f.ok(err)
		require.Equal(t, want, live)
		require.Equal(t, standing, status)
	}
	expect(Commit{}, Empty)
	w := f.Own(0, Commit{})
	f.commit(w, "a", false)
	expect(Commit{}, Unsure)
	c := f.commit(w, "b", false)
	f.ok(f.SaveCommit(f.ctx, 0, LiveEpoch, c))
	f.ok(w.Merge(f.ctx, keepAll))
	expect(c, LiveIsNewest)
	unknown := f.write(w, "c", false)
	expect(c, Unsure)
	f.save(0, LiveEpoch)
	expect(Commit{}, Unsure)
	require.Equal(t, "saved", f.load(0, LiveEpoch))

	highest, err := f.HighestSeq(f.ctx, 0)
	f.ok(err)
	above := f.Own(0, Commit{Seq: highest})
	c = f.commit(above, "fresh", false)
	require.Greater(t, c.Seq, unknown.Seq)
	f.ok(above.Collect(f.ctx))
	expect(c, LiveIsNewest)
	require.Equal(t, "fresh", f.load(0, LiveEpoch))
	require.Len(t, f.paths(partitionsDir), 2)
}

func TestCollectKeepsEpochsAndReadsEachPointerOnce(t *testing.T) {
	f := newFixture(t, Options{KeepEpochs: 1})
	w := f.Own(0, Commit{})
	f.commit(w, "a", false)
	f.ok(f.SaveCommit(f.ctx, 0, 1, f.commit(w, "b", false)))
	f.commit(w, "garbage", true)
	last := f.commit(w, "c", true)

	before := f.paths("")
	loaded := f.Own(0, last)
	loaded.Confirm(last)
	f.ok(loaded.Collect(f.ctx))
	require.Equal(t, before, f.paths(""), "an ownership that has not committed touches nothing")

	f.ok(w.Collect(f.ctx))
	require.Len(t, f.paths("partitions/0/segments/"), 3)
	require.Equal(t, "ab", f.load(0, 1))
	f.dieAfter(1)
	f.ok(w.Collect(f.ctx))
	f.mem.before = nil

	f.save(0, 2)
	f.ok(w.Collect(f.ctx))
	require.Len(t, f.paths("partitions/0/segments/"), 1)
}

func TestReadersThatCollectOvertakes(t *testing.T) {
	f := newFixture(t, Options{})
	w := f.Own(0, Commit{})
	old := f.commit(w, "old", true)
	f.ok(w.Collect(f.ctx))
	reader := f.peer()
	reader.once("get", segmentsDir, func() {
		f.commit(w, "new", true)
		f.ok(w.Collect(f.ctx))
	})
	require.Equal(t, "new", reader.load(0, LiveEpoch))
	_, err := reader.Read(f.ctx, 0, old, nil)
	require.ErrorIs(t, err, ErrSuperseded)
}

// Ownership keeps moving. Every earlier Writer goes on with all but Confirm,
// which Kafka denies it, and so do Writers that loaded a commit but never owned it.
func TestStaleWritersDestroyNothing(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := newFixture(t, Options{MergeAfter: 3, KeepEpochs: 3})
		owner := f.Own(0, Commit{})
		last, state, epochs := f.commit(owner, "", true), "", []string{}
		writers, saved := []*Writer{owner}, []Commit{last}
		for step := range 300 {
			anyone := writers[len(writers)-1-random.IntN(min(len(writers), 6))]
			change := fmt.Sprint(step, ",")
			switch random.IntN(12) {
			case 0:
				owner = f.Own(0, last)
				writers = append(writers, owner, f.Own(0, last))
			case 1:
				last, state = f.commit(owner, change, true), change
			case 2:
				f.write(anyone, "never committed", random.IntN(2) == 0)
			case 3:
				f.ok(f.SaveCommit(f.ctx, 0, int64(len(epochs)), last))
				epochs, saved = append(epochs, state), append(saved, last)
				f.ok(f.Reclaim(f.ctx))
			case 4:
				f.ok(f.SaveCommit(f.ctx, 0, LiveEpoch, saved[random.IntN(len(saved))]))
			case 5, 6:
				f.ok(anyone.Merge(f.ctx, keepAll))
				f.ok(owner.Merge(f.ctx, keepAll))
			case 7, 8:
				f.ok(anyone.Collect(f.ctx))
			default:
				last, state = f.write(owner, change, false), state+change
				f.ok(anyone.Collect(f.ctx))
				if random.IntN(5) == 0 { // committed, but the reply was lost
					owner = f.Own(0, last)
					writers = append(writers, owner)
				}
				owner.Confirm(last)
			}
			require.Equal(t, state, f.read(last), "seed %d, step %d", seed, step)
			f.load(0, LiveEpoch)
			for _, epoch := range f.retained(0) {
				require.Equal(t, epochs[epoch], f.load(0, epoch), "seed %d, step %d", seed, step)
			}
		}
	}
}

func TestWipeRemovesOnlyOurFilesAndCanBeRunAgain(t *testing.T) {
	foreign := []string{"complete/notes", "leases/flat.pdf", "notes.txt", "partitions/0/segments/readme", "partitions/x/live/" + inlineName}
	for requests, finished := 0, false; !finished; requests++ {
		f := newFixture(t, Options{})
		for _, path := range foreign {
			f.mem.files[path] = nil
		}
		worked, err := f.HasWork(f.ctx)
		f.ok(err)
		require.False(t, worked)
		f.complete(1)
		f.ok(f.SaveCommit(f.ctx, 0, LiveEpoch, f.commit(f.Own(0, Commit{}), "a", true)))
		f.ok(f.retain(1).HoldForRestore(f.ctx))
		worked, err = f.HasWork(f.ctx)
		f.ok(err)
		require.True(t, worked)

		dying := f.peer()
		dying.dieAfter(requests)
		finished = dying.Wipe(f.ctx) == nil
		_, owned, err := f.Identity(f.ctx)
		f.ok(err)
		require.Equal(t, !finished, owned)
		f.ok(f.Wipe(f.ctx))
		require.Equal(t, strings.Join(foreign, " "), strings.Join(f.paths(""), " "))
	}
}
