package statefiles_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/topology"
)

// specimens are what a job stores only for a moment, at some size, or after a crash.
type specimens struct {
	// Objects have every field set, and Keys are those of the ones that the control topic holds. Both are by kind.
	Objects map[string]json.RawMessage
	Keys    map[string][]byte
	// Messages has a repartition record of each kind, and Described what each read as.
	Messages  map[byte][]byte
	Described map[byte]json.RawMessage
	Letter    record.In
}

// storedObjects returns an empty one of each kind.
func storedObjects() map[string]any {
	return map[string]any{
		"header": &protocol.Header{}, "verdict": &control.Verdict{}, "identity": &control.Identity{}, "request": &control.Request{},
		"start": &control.Start{}, "report": &control.Report{}, "timeline": &control.Timeline{}, "applied": &control.Applied{},
		"input": &control.Input{}, "producer": &control.Producer{}, "extent": &control.Extent{}, "mended": &control.Mended{},
		"versions": &control.Versions{}, "retry": &control.Retry{}, "retried": &control.Retried{},
	}
}

// setAll leaves no exported field zero.
func setAll(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(opening))
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				setAll(value)
			}
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		setAll(v.Elem())
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		setAll(key)
		setAll(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		setAll(v.Index(0))
	case kind == reflect.Array:
		setAll(v.Index(0))
	case kind == reflect.String:
		v.SetString("text")
	case kind == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(7).Convert(v.Type()))
	}
}

// leavesOf spells each value in some JSON with its path.
func leavesOf(w *world, path string, text json.RawMessage) (leaves []string) {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	switch text[0] {
	case '{':
		require.NoError(w, json.Unmarshal(text, &members))
	case '[':
		require.NoError(w, json.Unmarshal(text, &items))
	default:
		return []string{path + "=" + string(text)}
	}
	for name, member := range members {
		leaves = append(leaves, leavesOf(w, path+"."+name, member)...)
	}
	for _, item := range items {
		leaves = append(leaves, leavesOf(w, path+"[]", item)...)
	}
	return leaves
}

func recordSpecimens(w *world, dir string) *specimens {
	s := &specimens{Objects: map[string]json.RawMessage{}, Keys: map[string][]byte{}, Messages: map[byte][]byte{}, Described: map[byte]json.RawMessage{}}
	for kind, object := range storedObjects() {
		setAll(reflect.ValueOf(object).Elem())
		var err error
		s.Objects[kind], err = json.Marshal(object)
		require.NoError(w, err)
		if entry, ok := object.(control.Entry); ok {
			s.Keys[kind] = control.Encode("job", entry).Key
		}
	}
	s.recordMessages(w)
	recordRareFiles(w, dir)
	return s
}

func (s *specimens) recordMessages(w *world) {
	built, err := topology.ParsePipeline("job.yaml", []byte(`
name: job
on_error: dead_letter
nodes:
  left: {source: {topic: a, columns: {id: int64}}}
  right: {source: {topic: b, columns: {id: int64, name: string}}}
  table: {source: {topic: c, columns: {id: int64, name: string}, changes: upsert, primary_key: [id]}}
  named: {from: [left, right], join: {by: [id], lookup: true}}
  moved: {from: table, repartition: {by: [name]}}
  out: {from: named, sink: {topic: out}}
  rows: {from: moved, sink: {topic: rows}}`))
	require.NoError(w, err)
	compiled := dataflow.PlanOf(built)
	const tree, kindAt, kinds = exchange.FanIn + 1, 26, 7
	for _, at := range []struct {
		partition, partitions int32
		maxBytes              int
	}{{0, 1, 0}, {0, tree, 0}, {1, tree, 300}} {
		env := exec.Environment{Partition: at.partition, Partitions: at.partitions, Counts: map[string]int32{}, Limits: map[string]record.Limits{}, Tickets: true}
		for _, topic := range compiled.Repartitions {
			env.Counts[topic], env.Limits[topic] = at.partitions, record.Limits{MaxBytes: at.maxBytes}
		}
		flow, err := exec.Open(compiled, env)
		require.NoError(w, err)
		require.NoError(w, flow.Process(w.ctx(), 0, []record.In{{Value: []byte("no JSON")}}))
		changes := []record.In{{Key: []byte("1"), Value: []byte(`{"id":1,"name":"one"}`)}, {Key: []byte("2"), Offset: 1}}
		require.NoError(w, errors.Join(flow.Process(w.ctx(), 1, changes), flow.Process(w.ctx(), 2, changes)))
		sealed, err := flow.Seal(w.ctx(), exec.Sealing{Epoch: 1})
		require.NoError(w, err)
		for r := range sealed.Output.All() {
			if r.Topic == compiled.DeadLetterTopic() {
				s.Letter = record.In{Value: r.Value, Headers: slices.Clone(r.Headers)}
				continue
			}
			s.Messages[r.Value[kindAt]] = r.Value
			s.Described[r.Value[kindAt]], err = exchange.DescribeMessage(r.Value)
			require.NoError(w, err)
		}
	}
	require.Len(w, s.Messages, kinds)
}

func (s *specimens) requireOpen(w *world, dir string) {
	require.NotEmpty(w, s.Objects)
	for kind, stored := range s.Objects {
		object := storedObjects()[kind]
		require.NoError(w, json.Unmarshal(stored, object), kind)
		again, err := json.Marshal(object)
		require.NoError(w, err)
		require.Subset(w, leavesOf(w, kind, again), leavesOf(w, kind, stored))
		if entry, ok := object.(control.Entry); ok {
			require.Equal(w, s.Keys[kind], control.Encode("job", entry).Key, kind)
		}
	}
	for kind, message := range s.Messages {
		described, err := exchange.DescribeMessage(message)
		require.NoError(w, err)
		require.JSONEq(w, string(s.Described[kind]), string(described), fmt.Sprint("kind ", kind))
	}
	_, whyNot := exec.ReadLetter(s.Letter)
	require.Empty(w, whyNot)
	requireRareFilesOpen(w, dir)
}

// The epochs of the store with the rare files.
const retiredEpoch, savedEpoch, mergedEpoch = 1, 2, 3

var (
	rareOptions = segstore.Options{KeepEpochs: 2, KeepAge: time.Minute, MergeAfter: 2, LargeBytes: 64, Holder: "holder", Now: func() time.Time { return opening }}
	rareHeader  = []byte("header")
	// rareChanges are those of three commits, of which the last is a large one.
	rareChanges = []string{"first", "second", strings.Repeat("third", 20)}
)

func nodeWith(data string) map[string][]byte { return map[string][]byte{"node": []byte(data)} }

// recordRareFiles leaves a store as a process would that died while it held leases, reclaimed an epoch and staged a restore.
func recordRareFiles(w *world, dir string) {
	ctx, bucket := w.ctx(), faults.NewBucket(dirbucket.New(dir))
	store := segstore.New(bucket, rareOptions)
	require.NoError(w, store.SetIdentity(ctx, segstore.Identity{Group: "job", ID: "id"}))
	require.NoError(w, errors.Join(store.Save(ctx, 0, retiredEpoch, nodeWith("retired")), store.Save(ctx, 0, savedEpoch, nodeWith("saved"))))
	writer := store.Own(0, segstore.Commit{})
	var last segstore.Commit
	for i, changes := range rareChanges {
		err := writer.Merge(ctx, func(all []byte, _ bool) ([]byte, error) { return all, nil })
		require.NoError(w, err)
		last, err = writer.Write(ctx, rareHeader, nodeWith(changes), i == 0)
		require.NoError(w, err)
		writer.Confirm(last)
	}
	require.Len(w, last.Segments, 3, "a merge, a large commit's nodes, and its head")
	require.NoError(w, store.SaveCommit(ctx, 0, mergedEpoch, last))
	for _, epoch := range []int64{retiredEpoch, savedEpoch, mergedEpoch} {
		require.NoError(w, store.MarkComplete(ctx, epoch, opening.Add(-time.Hour), nil))
	}
	restoring, err := store.Retain(ctx, savedEpoch)
	require.NoError(w, err)
	require.NoError(w, restoring.HoldForRestore(ctx))
	reading, err := store.Retain(ctx, mergedEpoch)
	require.NoError(w, err)
	died := errors.New("the process died")
	bucket.Before(func(_ context.Context, op faults.Op, _ string) error {
		if op == faults.Delete {
			return died
		}
		return nil
	})
	require.ErrorIs(w, reading.Close(), died)
	require.ErrorIs(w, store.Reclaim(ctx), died)
	require.NoError(w, store.Stage(ctx, 0, segstore.FirstStaged, rareHeader, segstore.Nodes{Held: nodeWith("staged")}))
}

func requireRareFilesOpen(w *world, dir string) {
	ctx, store := w.ctx(), segstore.New(dirbucket.New(dir), rareOptions)
	for epoch, want := range map[int64]string{savedEpoch: "saved", mergedEpoch: strings.Join(rareChanges, ""), segstore.FirstStaged: "staged"} {
		nodes, err := store.Load(ctx, 0, epoch)
		require.NoError(w, err)
		require.Equal(w, want, string(nodes["node"]))
	}
	staged, err := store.EpochCommit(ctx, 0, segstore.FirstStaged)
	require.NoError(w, err)
	require.Equal(w, rareHeader, staged.Header)

	leases, err := store.Leases(ctx)
	require.NoError(w, err)
	require.Len(w, leases, 2)
	require.Equal(w, segstore.LeaseInfo{ID: leases[0].ID, Epoch: savedEpoch, Holder: "holder", ForRestore: true}, leases[0])
	require.Equal(w, opening.Add(time.Minute), leases[1].Expires.UTC())
	_, err = store.Retain(ctx, retiredEpoch)
	require.ErrorContains(w, err, "retention is removing it")

	// A setting that did not read as this store's own would be written again.
	setting := filepath.Join(dir, "varve-retention")
	before, err := os.Stat(setting)
	require.NoError(w, err)
	require.NoError(w, store.Reclaim(ctx))
	after, err := os.Stat(setting)
	require.NoError(w, err)
	require.True(w, os.SameFile(before, after))
}
