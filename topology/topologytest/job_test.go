package topologytest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

var t0 = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return t0.Add(time.Duration(seconds) * time.Second) }

type event struct {
	Key, Op string
	N       int
	At      time.Time
}

type note struct{ Text string }

type (
	key    = topology.Key[string, note]
	keyed  = topology.Keyed[string, event, note]
	states = []state.Descriptor
)

func say(k *key, format string, args ...any) { k.Emit(note{fmt.Sprintf(format, args...)}) }

func read[T any](b *topology.Builder) topology.Typed[T] {
	return topology.Read[T](b, "in", topology.Source{Topics: []string{"in"}})
}

func events(b *topology.Builder) topology.Typed[event] {
	return topology.Read[event](b, "in", topology.Source{Topics: []string{"in"}, EventTime: topology.EventTime{Column: "At", Lateness: topology.ZeroLateness}})
}

var toOut = topology.Sink{Topic: "out"}

// job runs functions by Key, behind a repartition, in the node "f".
func job(functions keyed) *topology.Builder {
	b := topology.NewBuilder("job")
	functions.By = []string{"Key"}
	topology.PerKey(events(b), "f", functions).Sink("out", toOut)
	return b
}

// script is a job that calls whatever function was last given to do.
type script struct {
	*topologytest.Driver
	step func(*key)
	time int
}

func newScript(t *testing.T, declared ...state.Descriptor) *script {
	s := &script{}
	s.Driver = topologytest.New(t, job(keyed{State: declared, OnRow: func(k *key, _ event) error { s.step(k); return nil }}))
	return s
}

// do makes one call with a key, and then starts again from what was stored.
func (s *script) do(id string, step func(*key)) {
	called := false
	s.step = func(k *key) { called = true; step(k) }
	s.Send("in", event{Key: id, At: at(s.time)})
	if s.CommitAndCrash(); !called {
		panic("the function was not called")
	}
}

func said(d *topologytest.Driver) (texts []string) {
	for _, n := range topologytest.Output[note](d, "out") {
		texts = append(texts, n.Text)
	}
	return texts
}

// stopper catches the driver's report that the job has stopped.
type stopper struct{ testing.TB }

type stopped string

func (stopper) Fatal(args ...any)                 { panic(stopped(fmt.Sprint(args...))) }
func (stopper) Fatalf(format string, args ...any) { panic(stopped(fmt.Sprintf(format, args...))) }

func requireStops(t *testing.T, want string, run func()) {
	t.Helper()
	defer func() {
		t.Helper()
		message, _ := recover().(stopped)
		require.Contains(t, string(message), want)
	}()
	run()
}

func requireRefused(t *testing.T, b *topology.Builder, want string) {
	t.Helper()
	_, err := b.Build()
	require.ErrorContains(t, err, want)
}

func TestTheDriverRestoresAnEpochAndRefusesWrongCalls(t *testing.T) {
	sum := state.Reducing("sum", func(a, b int) int { return a + b })
	d := topologytest.New(stopper{t}, job(keyed{State: states{sum}, OnRow: func(k *key, e event) error {
		say(k, "%d", sum.Of(k).Add(e.N))
		return nil
	}}))
	d.Send("in", event{N: 1})
	epoch := d.Cut()
	d.Send("in", event{N: 2})
	d.Commit()
	d.Restore(epoch)
	require.Equal(t, []string{"1", "3", "3"}, said(d))
	requireStops(t, `does not read topic "inn"`, func() { d.Send("inn", event{}) })
	requireStops(t, `does not write topic "in"`, func() { d.Records("in") })
	requireStops(t, "not int", func() { d.Send("in", 1) })
}
