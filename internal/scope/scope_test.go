package scope

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

var intKey = columnar.Schema{{Name: "key", Type: columnar.Type{Kind: columnar.Int64}}}

func declare[T any](t *testing.T, d Declaration) *State[T] {
	codec, values, err := CodecOf[T]("value", nil)
	require.NoError(t, err)
	d.Values = values
	return &State[T]{d, codec}
}

// node is a scope with the tables that it made, and all that has been committed of them.
type node struct {
	*Scope
	t         *testing.T
	states    []*Declaration
	tables    []*keyed.Table
	committed []byte
}

func newNode(t *testing.T, states ...*Declaration) *node {
	n := &node{t: t, states: states}
	n.Scope = New(intKey, states, true, func(name string, key, values columnar.Schema) *keyed.Table {
		n.tables = append(n.tables, keyed.New(name, key, values))
		return n.tables[len(n.tables)-1]
	})
	n.Context, n.FetchAll, n.Upcoming = t.Context, func() error { return nil }, slices.Values([][]byte{})
	return n
}

func (n *node) call(key int64, do func()) {
	n.Key = keyed.AppendInt(nil, key)
	do()
	require.NoError(n.t, n.Called())
}

// commit returns how many bytes it stored.
func (n *node) commit() int {
	n.End()
	before := len(n.committed)
	for _, table := range n.tables {
		var err error
		n.committed, err = table.AppendChanges(n.committed)
		require.NoError(n.t, err)
		table.Settle()
	}
	return len(n.committed) - before
}

// load gives a new owner what was committed.
func (n *node) load(states ...*Declaration) (*node, error) {
	next := newNode(n.t, states...)
	next.committed, next.Time, next.Wall = n.committed, n.Time, n.Wall
	require.NoError(n.t, keyed.Load(context.Background(), n.committed, slices.Concat(next.tables, next.FormerTables())))
	err := next.Migrate()
	next.Index((*keyed.Table).Live, n.Wall)
	return next, err
}

func (n *node) handOver() *node {
	n.commit()
	next, err := n.load(n.states...)
	require.NoError(n.t, err)
	return next
}

func read[T any](n *node, state *State[T], key int64) (value *T) {
	n.call(key, func() {
		if e := state.Entry(n.Scope, nil); e.Present {
			value = new(e.Value)
		}
	})
	return value
}

func panicOf(do func()) (thrown any) {
	defer func() { thrown = recover() }()
	do()
	return nil
}

type profile struct {
	Count int64
	Tags  []string
}

type entryName struct{ key, subKey int64 }

type modelled struct {
	value   profile
	written int64
}

// changeEntry does one thing that a user's function can do to an entry, and the same to the model.
func changeEntry(random *rand.Rand, e *Entry[profile], model map[entryName]modelled, name entryName, now int64) {
	switch old, present := model[name]; random.IntN(5) {
	case 0:
		e.Assign(profile{Count: 1 + random.Int64N(2)}, true)
		model[name] = modelled{e.Value, now}
	case 1:
		e.Assign(profile{}, false)
		delete(model, name)
	case 2: // a change in place, which needs no Assign
		e.Default(profile{Count: 100})
		e.Tracked = true
		e.Value.Count++
		e.Value.Tags = append(e.Value.Tags, "x")
		if !present {
			old.value.Count = 100
		}
		model[name] = modelled{profile{old.value.Count + 1, append(slices.Clone(old.value.Tags), "x")}, now}
	case 3: // neither stores a default nor renews a TTL
		e.Default(profile{Count: 100})
		e.Tracked = true
	}
}

func TestStateAgreesWithAMapThroughFailedCallsExpiryAndLoads(t *testing.T) {
	const keys, subKeys, ttl = 5, 3, 40
	for seed := range uint64(24) {
		random, model := rand.New(rand.NewPCG(seed, 0)), map[entryName]modelled{}
		d := Declaration{Name: "profiles", SubKey: columnar.Schema{{Name: "sub", Type: intKey[0].Type}}, ByEventTime: seed%3 == 2}
		if seed%3 > 0 {
			d.TTL = ttl
		}
		state := declare[profile](t, d)
		n := newNode(t, &state.Declaration)
		for now := range int64(500) {
			// The other clock runs far ahead, and must count for nothing.
			n.Time, n.Wall = now+1000, now
			if d.ByEventTime {
				n.Time, n.Wall = now, now+1000
			}
			maps.DeleteFunc(model, func(_ entryName, m modelled) bool { return d.TTL > 0 && m.written+ttl <= now })
			key, changed := random.Int64N(keys), maps.Clone(model)
			n.Key = keyed.AppendInt(nil, key)
			var listed []int64
			state.SubKeys(n.Scope, func(spelt []byte) {
				subKey, _ := keyed.ReadInt(spelt)
				listed = append(listed, subKey)
			})
			for _, subKey := range random.Perm(subKeys)[:random.IntN(subKeys+1)] {
				name := entryName{key, int64(subKey)}
				e := state.Entry(n.Scope, keyed.AppendInt(nil, name.subKey))
				want, present := model[name]
				require.Equal(t, present, e.Present, "seed %d at %d", seed, now)
				require.Equal(t, fmt.Sprint(want.value), fmt.Sprint(e.Value), "seed %d at %d", seed, now)
				require.True(t, !present || slices.Contains(listed, name.subKey), "seed %d at %d", seed, now)
				changeEntry(random, e, changed, name, now)
			}
			if random.IntN(4) == 0 {
				n.Failed()
			} else {
				require.NoError(t, n.Called())
				model = changed
			}
			choice := random.IntN(20)
			if choice < 5 || n.SavesEachCall() {
				n.End()
			}
			switch choice {
			case 0:
				n = n.handOver()
			case 1:
				n.Forget()
				n.Index((*keyed.Table).Live, n.Wall)
			case 2:
				n.Reclaim(!d.ByEventTime, now+1000)
				n.Reclaim(d.ByEventTime, now)
				require.Equal(t, len(model), n.tables[0].Len(), "seed %d at %d", seed, now)
			case 3:
				held := map[string]bool{}
				for name := range model {
					held[string(keyed.AppendInt(nil, name.key))] = true
				}
				require.Equal(t, slices.Sorted(maps.Keys(held)), n.Keys(), "seed %d at %d", seed, now)
			}
		}
	}
}

func TestOnlyAChangeIsStored(t *testing.T) {
	state := declare[profile](t, Declaration{Name: "profile"})
	n := newNode(t, &state.Declaration)
	set := func(key, count int64) {
		n.call(key, func() { state.Entry(n.Scope, nil).Assign(profile{Count: count}, true) })
	}
	set(1, 7)
	require.Positive(t, n.commit())

	set(1, 8)
	set(1, 7)
	n.call(2, func() { state.Entry(n.Scope, nil).Default(profile{Count: 3}) })
	n.call(3, func() { state.Entry(n.Scope, nil).Assign(profile{}, false) })
	require.Nil(t, read(n, state, 4))
	require.Zero(t, n.commit())
}

func TestAValueThatCannotBeEncodedCostsOnlyItsCall(t *testing.T) {
	type stamped struct {
		Count int64
		At    time.Time
	}
	state := declare[stamped](t, Declaration{Name: "stamped"})
	n := newNode(t, &state.Declaration)
	n.call(1, func() { state.Entry(n.Scope, nil).Assign(stamped{Count: 1}, true) })
	state.Entry(n.Scope, nil).Assign(stamped{2, time.Date(99999, 1, 1, 0, 0, 0, 0, time.UTC)}, true)
	n.SetTimer("t", 5, EventClock)
	require.ErrorContains(t, n.Called(), `state "stamped"`)
	n.Failed()
	n.call(2, func() { state.Entry(n.Scope, nil).Assign(stamped{Count: 3}, true) })

	n = n.handOver()
	require.Equal(t, &stamped{Count: 1}, read(n, state, 1))
	require.Equal(t, &stamped{Count: 3}, read(n, state, 2))
	require.EqualValues(t, keyed.Never, n.Timers.Next(EventClock))
}

func TestUndeclaredStateIsTheProgramsFault(t *testing.T) {
	thrown := panicOf(func() { declare[int64](t, Declaration{Name: "stray"}).Entry(newNode(t).Scope, nil) })
	require.IsType(t, Misuse{}, thrown)
	require.ErrorContains(t, thrown.(Misuse), `"stray" is used and not declared`)
}

func TestARowOutOfOrderDoesNotShortenALife(t *testing.T) {
	state := declare[int64](t, Declaration{Name: "count", TTL: 10, ByEventTime: true})
	n := newNode(t, &state.Declaration)
	for _, n.Time = range []int64{100, 50} {
		n.call(1, func() { state.Entry(n.Scope, nil).Assign(n.Time, true) })
		n.End()
	}
	require.Equal(t, keyed.Dues{EventClock: 110, WallClock: keyed.Never}, n.Dues(n.tables[0])(0))
	n.Reclaim(true, 109)
	require.Equal(t, 1, n.tables[0].Len())
	n.Reclaim(true, 110)
	require.Zero(t, n.tables[0].Len())
}

func TestForksShareOneRun(t *testing.T) {
	const forks, calls = 4, 300
	state := declare[int64](t, Declaration{Name: "count"})
	n := newNode(t, &state.Declaration)
	var running sync.WaitGroup
	for key := range int64(forks) {
		fork := n.Fork()
		fork.Key = keyed.AppendInt(nil, key)
		running.Go(func() {
			for call := range calls {
				e := state.Entry(fork, nil)
				e.Default(0)
				e.Assign(e.Value+1, true)
				if call%3 == 0 {
					fork.Failed()
				} else {
					assert.NoError(t, fork.Called())
				}
			}
		})
	}
	running.Wait()
	n = n.handOver()
	for key := range int64(forks) {
		require.Equal(t, new(int64(calls*2/3)), read(n, state, key))
	}
}

func TestMigrationConvertsEachValueAndKeepsItsAge(t *testing.T) {
	old := declare[int64](t, Declaration{Name: "cents", TTL: 10})
	n := newNode(t, &old.Declaration)
	for n.Wall = range int64(3) {
		n.call(n.Wall, func() { old.Entry(n.Scope, nil).Assign(100*n.Wall, true) })
	}
	n.commit()

	var refusal error
	newer := declare[string](t, Declaration{Name: "text", TTL: 10})
	newer.Formers = []Former{{&old.Declaration, func(from, to []*columnar.Column) error {
		return errors.Join(refusal, newer.Write(new(fmt.Sprint(from[0].Ints[0], " cents")), to))
	}}}
	migrated, err := n.load(&newer.Declaration)
	require.NoError(t, err)
	migrated.Wall = 11
	require.Nil(t, read(migrated, newer, 1))
	require.Equal(t, new("200 cents"), read(migrated, newer, 2))

	refusal = errors.New("no currency")
	_, err = n.load(&newer.Declaration)
	require.ErrorIs(t, err, refusal)
}

func TestUnkeyedStateIsSharedOutByItsReach(t *testing.T) {
	for reach, want := range map[Reach][][]int64{
		Split:     {{0, 10}, {1, 11}, {2}},
		Union:     slices.Repeat([][]int64{{0, 1, 2, 10, 11}}, 3),
		Broadcast: slices.Repeat([][]int64{{0, 1, 2}}, 3),
	} {
		list := declare[int64](t, Declaration{Name: "list", Reach: reach, SubKey: intKey})
		var before []*Scope
		for _, values := range [][]int64{{0, 1, 2}, {10, 11}} {
			n := newNode(t, &list.Declaration)
			// Neither the order of writing nor the call's key counts.
			for at, value := range slices.Backward(values) {
				n.call(value, func() { list.Entry(n.Scope, keyed.AppendInt(nil, int64(at))).Assign(value, true) })
			}
			before = append(before, n.handOver().Scope)
		}
		for partition, values := range want {
			n := newNode(t, &list.Declaration)
			n.Reshare(before, partition, len(want))
			var got []int64
			list.SubKeys(n.Scope, func([]byte) { got = append(got, list.Entry(n.Scope, keyed.AppendInt(nil, int64(len(got)))).Value) })
			require.Equal(t, values, got, "reach %d, partition %d", reach, partition)
		}
	}
}

func TestAnEntryThatIsClearedIsNotListedForTheRestOfTheRun(t *testing.T) {
	state := declare[int64](t, Declaration{Name: "map", SubKey: columnar.Schema{{Name: "entry", Type: intKey[0].Type}}})
	n, listed := newNode(t, &state.Declaration), 0
	count := func() { state.SubKeys(n.Scope, func([]byte) { listed++ }) }
	entry := func() *Entry[int64] { return state.Entry(n.Scope, keyed.AppendInt(nil, 7)) }
	n.call(1, func() { entry().Assign(1, true); count() })
	n.call(1, func() { entry().Assign(0, false); count() })
	n.call(1, count)
	require.Equal(t, 1, listed, "or a list that is written again would take new places each time")
}
