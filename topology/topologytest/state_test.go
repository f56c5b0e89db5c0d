package topologytest_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

type tally struct{ N int }

func TestValuesAreLiveAndBelongToTheirKey(t *testing.T) {
	value := state.Value[everything]("value")
	s := newScript(t, value)
	s.do("a", func(k *key) {
		require.Nil(t, value.Of(k).Get())
		*value.Of(k).OrDefault(everything{}) = full()
		require.Same(t, value.Of(k).Get(), value.Of(k).OrDefault(everything{}))
	})
	s.do("b", func(k *key) { require.Nil(t, value.Of(k).Get()) })
	s.do("a", func(k *key) {
		require.Equal(t, full(), *value.Of(k).Get())
		value.Of(k).Get().Map["b"][0] = 7
	})
	s.do("a", func(k *key) {
		require.Equal(t, []int{7, 2}, value.Of(k).Get().Map["b"])
		value.Of(k).Clear()
	})
	require.Empty(t, topologytest.State[tally](s.Driver, "f", "value"))
}

func TestWhatDoesNotChangeWritesNothing(t *testing.T) {
	value := state.Value[everything]("value")
	s := newScript(t, value)
	s.do("a", func(k *key) { value.Of(k).Set(full()) })
	before := s.StoredBytes("f")
	s.do("a", func(k *key) { value.Of(k).Get().Big = full().Big })
	s.do("a", func(k *key) { value.Of(k).Set(full()) })
	s.do("b", func(k *key) { value.Of(k).OrDefault(full()) })
	s.do("c", func(k *key) { value.Of(k).Clear() })
	require.Equal(t, before, s.StoredBytes("f"))
	require.Equal(t, []struct{ Key string }{{"a"}}, topologytest.State[struct{ Key string }](s.Driver, "f", "value"))
}

// counting is an encoding that counts its use.
type counting struct{ encoded, decoded int }

func (c *counting) option() state.Option {
	return state.Encoding(
		func(n int) ([]byte, error) { c.encoded++; return []byte(strconv.Itoa(n)), nil },
		func(text []byte) (int, error) { c.decoded++; return strconv.Atoi(string(text)) })
}

func TestReadOnlyAccessEncodesNothingAndDoesNotUntrack(t *testing.T) {
	var used counting
	value := state.Value[int]("value", used.option())
	s := newScript(t, value.ReadOnly())
	s.do("a", func(k *key) { value.Of(k).Set(1) })
	used = counting{}
	s.step = func(k *key) { require.Equal(t, 1, value.ReadOnly().Of(k).OrDefault(9)) }
	s.Send("in", event{Key: "a"}, event{Key: "a"})
	s.Commit()
	require.Equal(t, counting{decoded: 1}, used)
	s.do("a", func(k *key) {
		live := value.Of(k).Get()
		value.Of(k).ReadOnly().Get()
		*live = 2
		require.Equal(t, 2, value.ReadOnly().Of(k).OrDefault(9))
	})
	type stored struct {
		Value string `varve:"value"`
	}
	require.Equal(t, []stored{{"2"}}, topologytest.State[stored](s.Driver, "f", "value"))
}

func TestFlagsBytesListsAndTotals(t *testing.T) {
	flag, blob, list := state.Flag("flag"), state.Value[[]byte]("blob"), state.List[tally]("list")
	most := state.Reducing("most", func(a, b int) int { return max(a, b) })
	s, large := newScript(t, flag, blob, list, most), []byte(strings.Repeat("x", 5<<20))
	for n := range 3 {
		s.do("a", func(k *key) {
			require.Equal(t, n > 0, flag.Of(k).IsSet())
			flag.Of(k).Set()
			blob.Of(k).Set(large)
			list.Of(k).Append(tally{-n})
			require.Equal(t, -5, most.Of(k).Add(-5-n))
		})
	}
	s.do("b", func(k *key) { require.Empty(t, slices.Collect(list.Of(k).All())) })
	s.do("a", func(k *key) {
		require.Equal(t, large, *blob.Of(k).Get())
		require.Equal(t, []tally{{0}, {-1}, {-2}}, slices.Collect(list.Of(k).All()))
		list.Of(k).Clear()
		list.Of(k).Append(tally{9})
		flag.Of(k).Clear()
	})
	s.do("a", func(k *key) {
		require.False(t, flag.Of(k).IsSet())
		require.Equal(t, []tally{{9}}, slices.Collect(list.Of(k).All()))
	})
}

func TestOneEntryOfALargeMapTouchesNoOther(t *testing.T) {
	var used counting
	entries := state.Map[int, int]("entries", used.option())
	s := newScript(t, entries)
	s.do("a", func(k *key) {
		for n := range 100_000 {
			entries.Of(k).At(50_000 - n).Set(0)
		}
	})
	before := s.StoredBytes("f")
	used = counting{}
	s.do("a", func(k *key) { *entries.Of(k).At(-49_998).Get() = 5 })
	require.Equal(t, counting{1, 1}, used)
	require.Less(t, s.StoredBytes("f")-before, 2000)
	s.do("a", func(k *key) {
		var first []int
		for n, cell := range entries.Of(k).All() {
			if first = append(first, n, *cell.Get()); len(first) == 4 {
				break
			}
		}
		require.Equal(t, []int{-49_999, 0, -49_998, 5}, first)
	})
}

func TestExpiredStateIsUnseenAtOnceAndReclaimedLater(t *testing.T) {
	for name, ttl := range map[string]state.Option{"wall": state.TTL(time.Minute), "event": state.EventTimeTTL(time.Minute)} {
		t.Run(name, func(t *testing.T) {
			value, list := state.Value[tally]("value", ttl), state.List[int]("list", ttl)
			s := newScript(t, value, list)
			moveTo := func(seconds int) {
				if name == "wall" {
					s.AdvanceWallClock(time.Duration(seconds-s.time) * time.Second)
				}
				s.time = seconds // in event time, only the next row moves the watermark
			}
			s.do("a", func(k *key) { value.Of(k).Set(tally{1}); list.Of(k).Append(1) })
			s.do("renewed", func(k *key) { value.Of(k).Set(tally{2}) })
			moveTo(59)
			s.do("a", func(k *key) { require.NotNil(t, value.Of(k).Get()); list.Of(k).Append(2) })
			s.do("renewed", func(k *key) { value.Of(k).Set(tally{2}) })
			moveTo(60)
			s.do("a", func(k *key) {
				require.Nil(t, value.Of(k).Get())
				require.Equal(t, []int{2}, slices.Collect(list.Of(k).All()))
			})
			require.Equal(t, []tally{{2}}, topologytest.State[tally](s.Driver, "f", "value"))
			moveTo(119)
			s.AdvanceEventTime(at(119))
			for _, name := range []string{"value", "list", "__appended to list"} {
				require.Empty(t, topologytest.State[struct{ Key string }](s.Driver, "f", name))
			}
		})
	}
}

func TestWithNoKeyTheScopeIsThePartition(t *testing.T) {
	type whole = topology.Key[struct{}, tally]
	rows, names, flag := state.Value[tally]("rows"), state.Map[string, bool]("names"), state.Flag("flag")
	b := topology.NewBuilder("job")
	topology.PerKey(events(b), "f", topology.Keyed[struct{}, event, tally]{
		State: states{rows, names, flag},
		OnRow: func(k *whole, e event) error {
			rows.Of(k).OrDefault(tally{}).N++
			names.Of(k).At(e.Key).Set(true)
			flag.Of(k).Set()
			k.SetTimer("report", at(10))
			return nil
		},
		OnTimer: func(k *whole, _ topology.Timer) error {
			require.True(t, flag.Of(k).IsSet())
			k.Emit(*rows.Of(k).Get())
			for name := range names.Of(k).All() {
				k.Emit(tally{len(name)})
			}
			return nil
		},
	}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", event{Key: "a", At: at(1)}, event{Key: "bb", At: at(2)}, event{Key: "a", At: at(3)})
	d.CommitAndCrash()
	d.AdvanceEventTime(at(10))
	require.Equal(t, []tally{{3}, {1}, {2}}, topologytest.Output[tally](d, "out"))
}

func TestWrongDeclarationsAreRefused(t *testing.T) {
	ignore := func(*key, event) error { return nil }
	for want, declared := range map[string]states{
		`two states are named "a"`: {state.Flag("a"), state.List[int]("a")},
		"does not start with __":   {state.Flag("__timers")},
		"TTL is negative":          {state.Flag("a", state.TTL(-1))},
		"for another type":         {state.Value[string]("a", new(counting).option())},
		"has no column type":       {state.Value[func()]("a")},
		"a column of the key":      {state.Value[event]("a")},
		"holds a nil":              {(*state.FlagState)(nil)},
	} {
		requireRefused(t, job(keyed{State: declared, OnRow: ignore}), want)
	}
	side := topology.NewOutput[note]("side")
	requireRefused(t, job(keyed{Outputs: []topology.NamedOutput{side, side}, OnRow: ignore}), "two outputs are named")
	requireRefused(t, job(keyed{}), "needs an OnRow")

	for want, misuse := range map[string]func(*key){
		`state "a" is used and not declared`:     func(k *key) { state.Flag("a").Of(k) },
		`output "side" is used and not declared`: func(k *key) { side.Emit(k, note{}) },
		"has no OnTimer":                         func(k *key) { k.SetTimer("t", t0) },
		"has no OnWallTimer":                     func(k *key) { k.SetWallTimer("t", t0) },
	} {
		b := job(keyed{OnRow: func(k *key, _ event) error { misuse(k); return nil }})
		b.OnError(topology.Skip) // no record is to blame, so none is skipped
		d := topologytest.New(stopper{t}, b)
		requireStops(t, want, func() { d.Send("in", event{}); d.Commit() })
	}
}

func TestAMapCopiedToAnotherStateIsNotSharedWithIt(t *testing.T) {
	type counts struct{ By map[string]int }
	now, before := state.Value[counts]("now"), state.Value[counts]("before")
	for name, copyOver := range map[string]func(k *key, from *counts){
		"whole":   func(k *key, from *counts) { before.Of(k).Set(*from) },
		"a field": func(k *key, from *counts) { before.Of(k).OrDefault(counts{}).By = from.By },
	} {
		d := topologytest.New(t, job(keyed{State: states{now, before}, OnRow: func(k *key, e event) error {
			live := now.Of(k).OrDefault(counts{map[string]int{}})
			if live.By["n"]++; e.Op == "copy" {
				copyOver(k, live)
			}
			say(k, "%d", before.Of(k).Get().By["n"])
			return nil
		}}))
		d.Send("in", event{Key: "a", Op: "copy"}, event{Key: "a"})
		require.Equal(t, []string{"1", "1"}, said(d), name)
	}
}

func TestAMapCopiedWithinAValueIsNotSharedThere(t *testing.T) {
	type counts struct{ Now, Before map[string]int }
	value := state.Value[counts]("value")
	d := topologytest.New(t, job(keyed{State: states{value}, OnRow: func(k *key, e event) error {
		live := value.Of(k).OrDefault(counts{Now: map[string]int{}})
		if live.Now["n"]++; e.Op == "copy" {
			live.Before = live.Now
		}
		say(k, "%d", live.Before["n"])
		return nil
	}}))
	d.Send("in", event{Key: "a"}, event{Key: "a", Op: "copy"}, event{Key: "a"})
	require.Equal(t, []string{"0", "2", "2"}, said(d))
}

func TestARowOutOfOrderSeesWhatLaterRowsDidToAList(t *testing.T) {
	for op, want := range map[string]string{"d": "[a b c d e]", "clear": "[e]"} {
		list := state.List[string]("list", state.EventTimeTTL(10*time.Second))
		b := topology.NewBuilder("job")
		in := topology.Read[event](b, "in", topology.Source{Topics: []string{"in"}, EventTime: topology.EventTime{Column: "At", Lateness: time.Minute}})
		topology.PerKey(in, "f", keyed{By: []string{"Key"}, State: states{list}, OnRow: func(k *key, e event) error {
			if e.Op == "clear" {
				list.Of(k).Clear()
				return nil
			}
			if list.Of(k).Append(e.Op); e.Op == "e" {
				say(k, "%v", slices.Collect(list.Of(k).All()))
			}
			return nil
		}}).Sink("out", toOut)
		d := topologytest.New(t, b)
		for _, e := range []event{{"k", "a", 0, t0}, {"k", "b", 0, t0}, {"k", "c", 0, t0}, {"k", op, 0, at(12)}, {"k", "e", 0, at(5)}} {
			d.Send("in", e)
			d.Commit()
		}
		require.Equal(t, []string{want}, said(d))
	}
}

func TestAValueIsReadAsItIsStoredEvenBeforeACommit(t *testing.T) {
	type scratch struct {
		N    int
		Note string `json:"-"`
	}
	when, what := state.Value[time.Time]("when"), state.Value[scratch]("what")
	d := topologytest.New(t, job(keyed{State: states{when, what}, OnRow: func(k *key, e event) error {
		if e.Op == "set" {
			when.Of(k).Set(t0.In(time.FixedZone("", 3600)))
			what.Of(k).Set(scratch{1, "gone"})
			return nil
		}
		say(k, "%d %q", when.Of(k).Get().Hour(), what.Of(k).Get().Note)
		return nil
	}}))
	d.Send("in", event{Key: "a", Op: "set"}, event{Key: "a"})
	require.Equal(t, []string{`0 ""`}, said(d))
}
