package function

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/scope"
)

func (f *Function) checkStates(report op.Reporter) {
	var taken []string
	for _, d := range f.States {
		names := []string{d.Name}
		for _, former := range d.Formers {
			names = append(names, former.Name)
		}
		for _, name := range names {
			if slices.Contains(taken, name) && !strings.HasPrefix(name, "__") {
				report.Errorf("two states are named %q, and stored state belongs to the name: rename one", name)
			}
			taken = append(taken, name)
		}
		if err := f.checkState(d); err != nil {
			report.Errorf("state %q: %v", d.Name, err)
		}
		for _, name := range op.SharedNames(f.key, d.Values) {
			if d.Reach == scope.Keyed {
				report.Errorf("state %q has a field %q, which is a column of the key: tag it with another name, or with -", d.Name, name)
			}
		}
	}
}

func (f *Function) checkState(d *scope.Declaration) error {
	switch {
	case d.Err != nil:
		return d.Err
	case d.Reach != scope.Keyed && d.TTL > 0:
		return errors.New("only state that belongs to a key can have a TTL")
	case d.Reach == scope.Broadcast && f.Broadcast == nil:
		return errors.New("only a broadcast side can write it, and the node has no Broadcast")
	case d.External != nil && len(f.By) == 0:
		return errors.New("a table's rows need a key: list its columns in By")
	case d.External != nil:
		return d.External.Fits(f.key, d.Values)
	}
	return nil
}

// state returns nil if the function stores nothing.
func (f *Function) state() *op.State {
	spelt := f.partsAfter(nil)
	if spelt == nil {
		return nil
	}
	somePrivate := slices.ContainsFunc(f.States, func(d *scope.Declaration) bool { return d.Private })
	state := &op.State{SomePrivate: somePrivate, Key: f.key, Parts: spelt, PartsAfter: f.partsAfter, Window: f.Window, Unkeyed: f.isUnkeyed(), Labelled: true, Traits: f.traits}
	if f.Broadcast != nil {
		state.TakesStream, state.KeepsStream = true, parts.HoldBroadcast
	}
	return state
}

// traits gives a table that is being migrated those of the state that takes it over.
func (f *Function) traits(table string) op.TableTraits {
	isInternal, isBroadcast := strings.HasPrefix(table, "__"), table == broadcastsTable
	traits := op.TableTraits{Internal: isInternal, Private: isInternal && table != scope.TimersTable, Unkeyed: isBroadcast, Replicated: isBroadcast}
	for _, d := range f.States {
		if d.Name == table || slices.ContainsFunc(d.Formers, func(former scope.Former) bool { return former.Name == table }) {
			traits.Unkeyed, traits.Private, traits.External = d.Reach != scope.Keyed, traits.Private || d.Private, d.External != nil && d.Name == table
			traits.Broadcast = d.Reach == scope.Broadcast
		}
	}
	return traits
}

func (f *Function) externalTables() (tables []op.External) {
	for _, d := range f.States {
		if d.External != nil {
			check := func(ctx context.Context) error { return d.External.Check(ctx, f.key, d.Values, !d.ReadOnly) }
			tables = append(tables, op.External{Name: d.Name, Columns: slices.Concat(f.key, d.Values), ReadOnly: d.ReadOnly, Check: check})
		}
	}
	return tables
}

// partsAfter describes the state as it must have been stored, given which parts were.
func (f *Function) partsAfter(stored map[string]string) map[string]string {
	was, spelt := parts.Parts(stored), parts.Parts{}
	for _, d := range f.States {
		for _, former := range d.Formers {
			if was.Has(former.Declaration) && !was.Has(d) {
				d = former.Declaration
				break
			}
		}
		if !d.ReadOnly {
			spelt.UserState(d)
		}
	}
	spelt.Timers(f.EventTimers, f.WallTimers)
	if f.isOrdered() {
		spelt.WaitingRows(f.input)
	}
	if f.Broadcast.isOrdered() {
		spelt.WaitingBroadcasts(f.Broadcast.input)
	}
	if len(spelt) == 0 {
		return nil
	}
	maps.Copy(spelt, parts.Keyed(f.key, f.Window))
	return spelt
}

// isUnkeyed reports that none of the function's state belongs to a key, so that any partition can take any of it.
func (f *Function) isUnkeyed() bool {
	return !f.EventTimers && !f.WallTimers && !f.isOrdered() &&
		!slices.ContainsFunc(f.States, func(d *scope.Declaration) bool { return d.Reach == scope.Keyed && !d.ReadOnly })
}
