package segstore

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/frame"
)

func reframe(t testing.TB, format frame.Format, body []byte) []byte {
	data, err := format.Append(nil, func(dst []byte) ([]byte, error) { return append(dst, body...), nil })
	require.NoError(t, err)
	return data
}

func TestDamageToEachKindOfFileIsNamed(t *testing.T) {
	f := newFixture(t, Options{})
	f.complete(1)
	w := f.Own(0, Commit{})
	base, head := f.commit(w, "a", false), f.commit(w, "b", false)
	f.ok(f.SaveCommit(f.ctx, 0, LiveEpoch, head))
	f.ok(f.SaveCommit(f.ctx, 0, 2, head))
	load := func(epoch int64) func() error {
		return func() error { _, err := f.Load(f.ctx, 0, epoch); return err }
	}
	for _, kind := range []struct {
		path   string
		format frame.Format
		read   func() error
	}{
		{segmentPath(0, base.Name), segmentFormat, load(LiveEpoch)},
		{segmentPath(0, head.Name), segmentFormat, func() error { _, err := f.Head(f.ctx, 0, head.Name); return err }},
		{f.paths("partitions/0/live/")[0], pointerFormat, load(LiveEpoch)},
		{f.paths("partitions/0/epochs/")[0], pointerFormat, load(1)},
		{f.paths("partitions/0/epochs/")[1], pointerFormat, load(2)},
		{identityPath, identityFormat, func() error { _, _, err := f.Identity(f.ctx); return err }},
		{CompletePath(1), completeFormat, func() error { _, err := f.EpochNote(f.ctx, 1); return err }},
	} {
		whole := f.mem.files[kind.path]
		expect := func(data []byte, class error) {
			t.Helper()
			f.mem.files[kind.path] = data
			require.ErrorIs(t, kind.read(), class, kind.path)
			require.ErrorContains(t, kind.read(), kind.path)
		}
		for i := range whole {
			flipped := bytes.Clone(whole)
			flipped[i] ^= 0x10
			expect(flipped, frame.ErrCorrupt)
			expect(whole[:i], frame.ErrCorrupt)
		}
		expect(slices.Concat(whole, whole), frame.ErrCorrupt)
		expect(reframe(t, kind.format, []byte("nonsense")), frame.ErrCorrupt)
		kind.format.Version++
		expect(reframe(t, kind.format, nil), frame.ErrNewer)
		f.mem.files[kind.path] = whole
		f.ok(kind.read())

		f.dieAfter(0)
		require.ErrorIs(t, kind.read(), errOutage)
		require.NotErrorIs(t, kind.read(), frame.ErrCorrupt)
		f.mem.before = nil
	}

	f.mem.files[segmentPath(0, base.Name)] = f.mem.files[segmentPath(0, head.Name)]
	require.ErrorContains(t, load(2)(), "was written as")
	delete(f.mem.files, segmentPath(0, base.Name))
	require.ErrorIs(t, load(2)(), frame.ErrCorrupt)
	require.ErrorContains(t, load(2)(), base.Name)
}

func TestCollectDeletesNothingPastADamagedPointer(t *testing.T) {
	f := newFixture(t, Options{})
	w := f.Own(0, Commit{})
	f.ok(f.SaveCommit(f.ctx, 0, 1, f.commit(w, "a", true)))
	f.commit(w, "b", true)
	f.mem.files[f.paths("partitions/0/epochs/")[0]] = nil
	require.ErrorIs(t, w.Collect(f.ctx), frame.ErrCorrupt)
	require.Len(t, f.paths("partitions/0/segments/"), 2)
}

// The body is spelled out as docs/store-format.md gives it, so that a change of layout fails here.
func TestSegmentLayoutIsStable(t *testing.T) {
	data, err := encodeDocument(segmentFormat, manifest{path: "p", savedAtMs: 2, header: []byte("h"), refs: []Ref{{"r", 3}}},
		map[string][]byte{"n": []byte("x")})
	require.NoError(t, err)
	require.Equal(t, "56534547"+"0001"+"0000000000000036"+
		"0000000170"+"0000000000000002"+"0000000168"+
		"00000001"+"0000000172"+"0000000000000003"+
		"00000001"+"000000016e"+"00000001"+"00"+"0000000178",
		hex.EncodeToString(data[:len(data)-4]))
}

func TestLargeNodesAreNotCopied(t *testing.T) {
	f := newFixture(t, Options{})
	random, repeats := noise(8<<20+1), bytes.Repeat([]byte("varve"), 5<<20)
	node := slices.Concat(random, repeats)
	allocatedBytes := func(do func()) float64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		do()
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	var data []byte
	var nodes map[string][]byte
	require.Less(t, allocatedBytes(func() {
		var err error
		data, err = encodeDocument(segmentFormat, manifest{}, map[string][]byte{"node": node})
		f.ok(err)
	}), 1.5*float64(len(node)))
	require.Less(t, len(data), len(random)+len(repeats)/19, "a Snappy block spends 3 bytes on each 60 or so that repeat")
	require.Less(t, allocatedBytes(func() {
		doc, err := parseDocument(segmentFormat, data)
		f.ok(err)
		nodes, err = f.expand(f.ctx, []document{doc})
		f.ok(err)
	}), 1.1*float64(len(node)))
	require.True(t, bytes.Equal(node, nodes["node"]))
}

// The fuzzer supplies the body, since it would never get past the checksum.
func FuzzParseSegment(f *testing.F) {
	seed, err := encodeDocument(segmentFormat, manifest{path: "p", header: []byte("h"), refs: []Ref{{"000000000001-a", 9}}},
		map[string][]byte{"empty": nil, "packed": bytes.Repeat([]byte("ab"), 99), "raw": {1}})
	require.NoError(f, err)
	body, _, err := segmentFormat.Next(seed)
	require.NoError(f, err)
	f.Add(body)
	f.Fuzz(func(t *testing.T, body []byte) {
		store := newFixture(t, Options{})
		decode := func(data []byte) (document, map[string][]byte, error) {
			doc, err := parseDocument(segmentFormat, data)
			if err != nil {
				return doc, nil, err
			}
			nodes, err := store.expand(t.Context(), []document{doc})
			return doc, nodes, err
		}
		file, streamed := reframe(t, segmentFormat, body), map[string][]byte{}
		doc, nodes, err := decode(file)
		scanned, scanErr := (&scanner{visit: func(node string, pieces Pieces) error {
			streamed[node] = nil
			return pieces(func(piece []byte) error { streamed[node] = append(streamed[node], piece...); return nil })
		}}).scan(segmentFormat, cmp.Or(doc.path, "p"), bytes.NewReader(file))
		if err != nil || doc.path == "" {
			require.ErrorIs(t, cmp.Or(err, scanErr), frame.ErrCorrupt)
			require.ErrorIs(t, scanErr, frame.ErrCorrupt)
			return
		}
		require.NoError(t, scanErr)
		require.Equal(t, doc.refs, scanned.refs)
		require.True(t, maps.EqualFunc(nodes, streamed, bytes.Equal), "the stream gives what the whole file does")
		data, err := encodeDocument(segmentFormat, doc.manifest, nodes)
		require.NoError(t, err)
		again, nodesAgain, err := decode(data)
		require.NoError(t, err)
		require.Equal(t, doc.manifest, again.manifest)
		require.True(t, maps.EqualFunc(nodes, nodesAgain, bytes.Equal))
	})
}
