package topologytest_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

func copyJob[In any]() *topology.Builder {
	b := topology.NewBuilder("job")
	topology.Map(read[In](b), "copy", func(row In) (In, error) { return row, nil }).Sink("out", toOut)
	return b
}

func raw(value string) topologytest.Record { return topologytest.Record{Value: []byte(value)} }

type inner struct{ Flat int16 }

type everything struct {
	inner
	Tagged  string `varve:"tagged" json:"other"`
	JSON    bool   `json:"json,omitempty"`
	Left    string `varve:"-"`
	Big     uint64
	Float   float32
	Pointer *int
	Bytes   []byte
	List    []*string
	Map     map[string][]int
	Nested  *struct{ Times []time.Time }
	At      time.Time
}

func full() everything {
	return everything{
		inner{-3}, "é", true, "", math.MaxUint64, 1.5, new(0), []byte{0, 255}, []*string{nil, new("x")},
		map[string][]int{"b": {1, 2}, "a": {}}, &struct{ Times []time.Time }{[]time.Time{t0}}, t0.Add(1),
	}
}

func TestATagMayStartWithTwoUnderscores(t *testing.T) {
	type change struct {
		Deleted bool   `json:"__deleted"`
		Op      string `varve:"__op"`
	}
	d := topologytest.New(t, copyJob[change]())
	d.Send("in", raw(`{"__deleted":true,"__op":"d"}`))
	require.Equal(t, []change{{true, "d"}}, topologytest.Output[change](d, "out"))
}

func TestStructsGoThroughColumnsUnchanged(t *testing.T) {
	d := topologytest.New(t, copyJob[everything]())
	d.Send("in", full(), everything{Left: "out"}, raw(`{"tagged":"a","other":"b","json":true,"Flat":2,"Big":null}`))
	require.Equal(t, []everything{full(), {}, {inner: inner{2}, Tagged: "a", JSON: true}}, topologytest.Output[everything](d, "out"))
}

func TestANumberThatDoesNotFitIsABadRecord(t *testing.T) {
	for value, want := range map[string]string{`{"Flat":32768}`: "Flat: 32768 does not fit int16", `{"Float":1e60}`: "does not fit float32"} {
		d := topologytest.New(stopper{t}, copyJob[everything]())
		requireStops(t, want, func() { d.Send("in", raw(value)) })
	}
}

type recursive struct{ Next *recursive }

func TestTypesWithoutColumnsAreRefusedAtBuild(t *testing.T) {
	requireRefused(t, copyJob[struct{ C chan int }](), "chan int has no column type")
	requireRefused(t, copyJob[struct{ A any }](), "has no column type")
	requireRefused(t, copyJob[struct{ hidden int }](), "unexported field hidden")
	requireRefused(t, copyJob[struct{ M map[bool]int }](), "must be strings or integers")
	requireRefused(t, copyJob[recursive](), "contains itself")
	requireRefused(t, copyJob[int](), "a row is a struct")
	requireRefused(t, copyJob[struct {
		inner
		Flat int
	}](), `two fields for the column "Flat"`)

	for columns, want := range map[string]string{"text: string": `no column "Text"`, "Text: bool": `column "Text" is bool`} {
		b := topology.NewBuilder("job")
		in := topology.Read[note](b, "in", topology.Source{Topics: []string{"in"}, Columns: columns})
		topology.Where(in, "all", func(note) (bool, error) { return true, nil }).Sink("out", toOut)
		requireRefused(t, b, want)
	}
}

func TestMetadataIsReadBehindARepartitionAndEmittedAgain(t *testing.T) {
	type row struct {
		ID      string
		Key     string            `varve:"__key"`
		Offset  int64             `varve:"__offset"`
		Topic   string            `varve:"__topic"`
		Sent    time.Time         `varve:"__timestamp"`
		Headers []topology.Header `varve:"__headers"`
	}
	for _, waits := range []bool{false, true} {
		b := topology.NewBuilder("job")
		functions := topology.Keyed[string, row, row]{By: []string{"ID"}, OnRow: func(k *topology.Key[string, row], r row) error { k.Emit(r); return nil }}
		if waits {
			functions.OnTimer = func(*topology.Key[string, row], topology.Timer) error { return nil }
		}
		topology.Map(topology.PerKey(read[row](b), "f", functions), "again", func(r row) (row, error) { return r, nil }).Sink("out", toOut)
		d, headers := topologytest.New(t, b), []topology.Header{{Key: "h", Value: []byte("v")}}
		d.Send("in", topologytest.Record{}, topologytest.Record{Key: []byte("k"), Value: []byte(`{"ID":"a","__offset":9}`), Headers: headers, Timestamp: t0})
		d.Drain()
		require.Equal(t, []row{{"a", "k", 1, "in", t0, headers}}, topologytest.Output[row](d, "out"))
	}
}

func TestWhereKeepsEveryColumnAndTheRecord(t *testing.T) {
	b := topology.NewBuilder("job")
	b.OnError(topology.Skip)
	odd := topology.Where(topology.Rows[struct{ N int }](events(b).Stream), "odd", func(r struct{ N int }) (bool, error) {
		if r.N == 3 {
			return true, errors.New("three")
		}
		return r.N%2 == 1, nil
	})
	odd.Sink("out", toOut)
	odd.Sink("raw", topology.Sink{Topic: "raw", Raw: true})
	d := topologytest.New(t, b)
	d.Send("in", event{Key: "a", N: 1}, event{N: 2}, event{N: 3}, raw(`{ "N": 5 }`))
	d.AdvanceWallClock(time.Second)
	require.Equal(t, []event{{Key: "a", N: 1}, {N: 5}}, topologytest.Output[event](d, "out"))
	require.Equal(t, `{ "N": 5 }`, string(d.Records("raw")[1].Value))
}

func TestWindowsFollowTypedNodesAndNamedOutputs(t *testing.T) {
	type count struct {
		Text string
		N    int
	}
	b, side, unread := topology.NewBuilder("job"), topology.NewOutput[note]("side"), topology.NewOutput[event]("unread")
	twice := topology.FlatMap(events(b), "twice", func(e event, emit func(event)) error { emit(e); emit(e); return nil })
	kept := topology.Where(twice, "kept", func(e event) (bool, error) { return e.Key != "", nil })
	node := topology.PerKey(kept, "f", keyed{
		By: []string{"Key"}, Outputs: []topology.NamedOutput{unread, side},
		OnRow: func(k *key, e event) error {
			say(k, "row")
			unread.Emit(k, e)
			k.SetTimer("t", e.At.Add(time.Minute))
			return nil
		},
		OnTimer: func(k *key, _ topology.Timer) error { side.Emit(k, note{"timer"}); return nil },
	})
	for name, s := range map[string]topology.Stream{"main": node.Stream, "side": side.From(node.Stream).Stream} {
		s.Aggregate(name, topology.Aggregate{
			By: []string{"Text"}, Values: []topology.Column{topology.As("N", "count()")}, Window: topology.Window{Size: time.Minute},
		}).Sink(name+"-out", topology.Sink{Topic: name})
	}
	d := topologytest.New(t, b)
	d.Send("in", event{Key: "a", At: at(1)}, event{At: at(2)}, event{Key: "b", At: at(3)}, event{Key: "c", At: at(70)})
	d.AdvanceEventTime(at(119))
	require.Equal(t, []count{{"row", 4}}, topologytest.Output[count](d, "main"))
	require.Empty(t, d.Records("side"))
	d.Crash()
	d.AdvanceEventTime(at(600))
	require.Equal(t, []count{{"row", 4}, {"row", 2}}, topologytest.Output[count](d, "main"))
	require.Equal(t, []count{{"timer", 2}, {"timer", 1}}, topologytest.Output[count](d, "side"))
}

func TestKeysOfSeveralColumnsAndOfNone(t *testing.T) {
	type pair struct {
		Key string
		N   *int
	}
	b := topology.NewBuilder("job")
	topology.PerKey(events(b), "f", topology.Keyed[pair, event, pair]{
		By: []string{"N", "Key"}, OnRow: func(k *topology.Key[pair, pair], _ event) error { k.Emit(k.ID()); return nil },
	}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", event{Key: "a", N: 1}, raw(`{}`))
	require.Equal(t, []pair{{"a", new(1)}, {}}, topologytest.Output[pair](d, "out"))

	b = topology.NewBuilder("job")
	topology.PerKey(events(b), "f", keyed{OnRow: func(*key, event) error { return nil }})
	requireRefused(t, b, "its key has 0 columns")
}
