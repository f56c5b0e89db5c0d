package segstore

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func (f fixture) verifier() *Verifier {
	accept := func([]byte) error { return nil }
	v := f.NewVerifier(accept, func(pieces Pieces) error { return pieces(accept) })
	_, err := v.Partitions(f.ctx)
	f.ok(err)
	return v
}

func TestVerifierReadsEachFileOnceAndWritesNone(t *testing.T) {
	f := newFixture(t, Options{})
	w := f.Own(0, Commit{})
	for epoch := range int64(5) {
		f.ok(f.SaveCommit(f.ctx, 0, epoch, f.commit(w, "x", epoch == 0)))
	}
	requests, v := f.countRequests(), f.verifier()
	for epoch := range int64(5) {
		checked, err := v.Check(f.ctx, 0, epoch)
		f.ok(err)
		require.Equal(t, Checked{Path: checked.Path, Found: true, Header: []byte("after x")}, checked)
	}
	require.Len(t, requests, 11, "a listing, five pointers and five segments")
	for request, count := range requests {
		require.Regexp(t, "^(get|list) ", request)
		require.Equal(t, 1, count, request)
	}
}

func TestVerifierTellsCollectionFromLoss(t *testing.T) {
	for _, before := range []string{liveDir, segmentsDir} {
		f := newFixture(t, Options{})
		w := f.peer().Own(0, Commit{})
		f.commit(w, "old", true)
		f.ok(w.Collect(f.ctx))
		v := f.verifier()
		var head Commit
		f.once("get", before, func() {
			head = f.commit(w, "new", true)
			f.ok(w.Collect(f.ctx))
		})
		checked, err := v.Check(f.ctx, 0, LiveEpoch)
		f.ok(err)
		require.Empty(t, checked.Damage)
		require.Equal(t, "after new", string(checked.Header))

		f.ok(f.remove(f.ctx, segmentPath(0, head.Name)))
		checked, err = f.verifier().Check(f.ctx, 0, LiveEpoch)
		f.ok(err)
		require.Len(t, checked.Damage, 1)
		require.Equal(t, segmentPath(0, head.Name), checked.Damage[0].Path)
	}
}

func TestVerifierTakesNoOutageForDamage(t *testing.T) {
	f := newFixture(t, Options{})
	f.ok(f.SaveCommit(f.ctx, 0, 0, f.commit(f.Own(0, Commit{}), "x", true)))
	for requests := range 2 {
		f.mem.hook(nil)
		v := f.verifier()
		f.dieAfter(requests)
		checked, err := v.Check(f.ctx, 0, 0)
		require.ErrorIs(t, err, errOutage)
		require.Empty(t, checked.Damage)
	}
}
