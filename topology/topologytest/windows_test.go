package topologytest_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

type summary struct {
	Key         string
	Start       time.Time `json:"window_start"`
	End         time.Time `json:"window_end"`
	Sum         int
	First, Last int
}

type summing = topology.Windowed[string, event, int, summary]

func summed(window topology.Window) summing {
	return summing{
		By: []string{"Key"}, Window: window, KeepRows: true,
		Add:   func(total *int, e event) error { *total += e.N; return nil },
		Merge: func(total *int, later int) error { *total += later; return nil },
		Result: func(w topology.Closed[string, event, int], emit func(summary)) error {
			emit(summary{w.Key, w.Start, w.End, w.Total, w.Rows[0].N, w.Rows[len(w.Rows)-1].N})
			return nil
		},
	}
}

func TestOwnWindowsAgreeWithTheBuiltInOnes(t *testing.T) {
	windows := []topology.Window{
		{Size: 10 * time.Second}, {Size: 20 * time.Second, Every: 5 * time.Second}, {Size: 7 * time.Second, Every: 3 * time.Second}, {Session: 4 * time.Second},
		{Size: 10 * time.Second, ProcessingTime: true}, {Size: 9 * time.Second, Every: 3 * time.Second, ProcessingTime: true}, {Session: 3 * time.Second, ProcessingTime: true},
	}
	for seed := range uint64(28) {
		window, random := windows[seed%uint64(len(windows))], rand.New(rand.NewPCG(seed, 0))
		b := topology.NewBuilder("job")
		source := topology.Source{Topics: []string{"in"}, EventTime: topology.EventTime{Column: "At", Lateness: 6 * time.Second}}
		if seed%2 == 0 {
			source.PartitionedBy = []string{"Key"}
		}
		in := topology.Read[event](b, "in", source)
		// A later window shows that the rows carry the same times.
		rolled := func(name string, from topology.Stream) {
			from.Sink(name+"-out", topology.Sink{Topic: name})
			from.Aggregate(name+"-rolled", topology.Aggregate{
				By: []string{"Key"}, Window: topology.Window{Size: 30 * time.Second}, Values: []topology.Column{topology.As("Sum", "sum(Sum)")},
			}).Sink(name+"-rolled-out", topology.Sink{Topic: name + "-rolled"})
		}
		rolled("own", topology.PerWindow(in, "own", summed(window)).Stream)
		rolled("built-in", in.Aggregate("built-in", topology.Aggregate{By: []string{"Key"}, Window: window, Values: []topology.Column{
			topology.As("Sum", "sum(N)"), topology.As("First", "first(N)"), topology.As("Last", "last(N)"),
		}}))
		d := topologytest.New(t, b)
		for second := range 120 {
			d.Send("in", event{Key: fmt.Sprint(random.IntN(3)), N: 1 + random.IntN(1000), At: at(second - random.IntN(1+random.IntN(30)))})
			switch random.IntN(12) {
			case 0:
				d.Crash()
			case 1:
				d.CommitAndCrash()
			case 2, 3, 4:
				d.AdvanceWallClock(time.Duration(random.IntN(5)) * time.Second)
			}
		}
		d.Drain()
		for _, suffix := range []string{"", "-rolled"} {
			require.NotEmpty(t, d.Records("own"+suffix))
			require.ElementsMatch(t, topologytest.Output[summary](d, "built-in"+suffix), topologytest.Output[summary](d, "own"+suffix), "seed %d", seed)
		}
		for _, name := range []string{"totals", "rows", "__timers"} {
			require.Empty(t, topologytest.State[struct{ Key string }](d, "own", name), "seed %d", seed)
		}
	}
}

func windowJob[Acc any](w topology.Windowed[string, event, Acc, summary]) *topology.Builder {
	b := topology.NewBuilder("job")
	b.OnError(topology.DeadLetter)
	topology.PerWindow(events(b), "w", w).Sink("out", toOut)
	return b
}

func TestAWindowKeepsOnlyWhatItsFunctionsNeed(t *testing.T) {
	minute := topology.Window{Size: time.Minute}
	total := summed(minute)
	total.KeepRows, total.Merge = false, nil
	total.Result = func(w topology.Closed[string, event, int], emit func(summary)) error {
		emit(summary{Sum: w.Total, First: len(w.Rows)})
		return nil
	}
	rows := topology.Windowed[string, event, struct{}, summary]{By: total.By, Window: minute, Result: func(w topology.Closed[string, event, struct{}], emit func(summary)) error {
		emit(summary{First: len(w.Rows)})
		return nil
	}}
	for want, b := range map[summary]*topology.Builder{{Sum: 3}: windowJob(total), {First: 2}: windowJob(rows)} {
		d := topologytest.New(t, b)
		d.Send("in", event{N: 1, At: t0}, event{N: 2, At: t0})
		d.CommitAndCrash()
		d.AdvanceEventTime(at(60))
		require.Equal(t, []summary{want}, topologytest.Output[summary](d, "out"))
	}
}

func TestAFailureCostsOneRowOrOneWindow(t *testing.T) {
	w := summed(topology.Window{Size: 20 * time.Second, Every: 10 * time.Second})
	add, result := w.Add, w.Result
	w.Add = func(total *int, e event) error {
		if err := add(total, e); e.N != 13 {
			return err
		}
		return errors.New("unlucky")
	}
	w.Result = func(w topology.Closed[string, event, int], emit func(summary)) error {
		if err := result(w, emit); w.Total != 1 {
			return err
		}
		panic("lonely")
	}
	d := topologytest.New(t, windowJob(w))
	d.Send("in", event{N: 1, At: at(0)}, event{N: 13, At: at(1)}, event{N: 2, At: at(10)})
	d.AdvanceEventTime(at(100))
	require.Equal(t, []summary{{"", at(0), at(20), 3, 1, 2}, {"", at(10), at(30), 2, 2, 2}}, topologytest.Output[summary](d, "out"))
	require.Len(t, d.Records("job-dead-letters"), 2)
	require.Empty(t, topologytest.State[struct{ Key string }](d, "w", "totals"))
}

func TestImpossibleWindowFunctionsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*summing){
		"needs a Merge":  func(w *summing) { w.Merge = nil },
		"needs a Result": func(w *summing) { w.Result = nil },
		"remove Updates": func(w *summing) { w.Window.Updates = true },
		"a window is":    func(w *summing) { w.Window = topology.Window{} },
	} {
		w := summed(topology.Window{Session: time.Minute})
		change(&w)
		requireRefused(t, windowJob(w), want)
	}
}

func TestATotalCannotChangeAKeptRow(t *testing.T) {
	type vector struct {
		Key string
		V   []int
	}
	b := topology.NewBuilder("job")
	topology.PerWindow(read[vector](b), "w", topology.Windowed[string, vector, []int, vector]{
		By: []string{"Key"}, Window: topology.Window{Size: time.Hour}, KeepRows: true,
		Add: func(total *[]int, row vector) error {
			if *total == nil {
				*total = row.V
			} else {
				(*total)[0] += row.V[0]
			}
			return nil
		},
		Result: func(w topology.Closed[string, vector, []int], emit func(vector)) error {
			emit(vector{V: append(w.Total, w.Rows[0].V...)})
			return nil
		},
	}).Sink("out", toOut)
	d := topologytest.New(t, b)
	d.Send("in", vector{V: []int{1}}, vector{V: []int{2}})
	d.Drain()
	require.Equal(t, []vector{{V: []int{3, 1}}}, topologytest.Output[vector](d, "out"))
}
