package dataflow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

func (f *Function) checkStates(report reporter) {
	var taken []string
	for _, d := range f.States {
		names := []string{d.Name}
		for _, former := range d.Formers {
			names = append(names, former.Name)
		}
		for _, name := range names {
			if slices.Contains(taken, name) && !strings.HasPrefix(name, "__") {
				report.errorf("two states are named %q, and stored state belongs to the name: rename one", name)
			}
			taken = append(taken, name)
		}
		if err := f.checkState(d); err != nil {
			report.errorf("state %q: %v", d.Name, err)
		}
		for _, name := range sharedNames(f.key, d.Values) {
			if d.Reach == scope.Keyed {
				report.errorf("state %q has a field %q, which is a column of the key: tag it with another name, or with -", d.Name, name)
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

// onlyLooksUp reports that all the function's state is other people's, so that any partition can take any key.
func (f *Function) onlyLooksUp() bool {
	return len(f.States) > 0 && f.stateParts(nil) == nil && f.Broadcast == nil
}

func (f *Function) stateParts(*node) map[string]string { return f.partsAfter(nil) }

// partsAfter describes the state as it must have been stored, given which parts were.
func (f *Function) partsAfter(stored map[string]string) map[string]string {
	parts := map[string]string{}
	for _, d := range f.States {
		for _, former := range d.Formers {
			if stored[statePartOf(former.Declaration)] != "" && stored[statePartOf(d)] == "" {
				d = former.Declaration
				break
			}
		}
		if !d.ReadOnly {
			addStateParts(parts, d)
		}
	}
	for name, has := range map[string]bool{"for event-time timers": f.EventTimers, "for wall-clock timers": f.WallTimers, "for waiting rows": f.isOrdered(), "for waiting broadcasts": f.Broadcast.isOrdered()} {
		if has {
			parts[statePart+name] = "a table"
		}
	}
	if len(parts) == 0 {
		return nil
	}
	for i := 0; i < len(f.input) && f.isOrdered(); i++ {
		parts[fmt.Sprintf("%s%q of the input", fieldPart, f.input[i].Name)] = heldType(f.input[i].Type).String()
	}
	for i := 0; f.Broadcast.isOrdered() && i < len(f.Broadcast.input); i++ {
		parts[fmt.Sprintf("%s%q of the broadcast", fieldPart, f.Broadcast.input[i].Name)] = heldType(f.Broadcast.input[i].Type).String()
	}
	if parts["the key"] = "(" + heldSchema(f.key).String() + ")"; f.Window != nil {
		parts["the window"] = f.Window.String()
	}
	return parts
}

func statePartOf(d *scope.Declaration) string { return fmt.Sprintf("%s%q", statePart, d.Name) }

func addStateParts(parts map[string]string, d *scope.Declaration) {
	if parts[statePartOf(d)] = d.Kind; d.External != nil {
		parts[statePartOf(d)] = "external " + d.Kind
	}
	for _, field := range d.Values {
		parts[fmt.Sprintf("%s%q of state %q", fieldPart, field.Name, d.Name)] = field.Type.String()
	}
	// A TTL may come and go, but stored times mean nothing by the other clock.
	if clock := fmt.Sprintf("%sfor the TTL of state %q", fieldPart, d.Name); d.TTL > 0 && d.ByEventTime {
		parts[clock] = "in event time"
	} else if d.TTL > 0 {
		parts[clock] = "by the wall clock"
	}
}

// isUnkeyed reports that none of the function's state belongs to a key, so that any partition can take any of it.
func (f *Function) isUnkeyed() bool {
	return !f.EventTimers && !f.WallTimers && !f.isOrdered() &&
		!slices.ContainsFunc(f.States, func(d *scope.Declaration) bool { return d.Reach == scope.Keyed && !d.ReadOnly })
}

// scoped is an operator that runs a user's function.
type scoped interface{ scope() *scope.Scope }

func (f *functionOperator) scope() *scope.Scope { return f.call.Scope }

// storedTables are those that a load fills.
func (s *site) storedTables() []*keyed.Table {
	if op, ok := s.operator.(scoped); ok {
		return slices.Concat(s.tables, op.scope().FormerTables())
	}
	return s.tables
}

// Reshare gives a node whose Shape is Unkeyed its share of what it held in
// every partition, now that its input has count partitions.
func (p *Partition) Reshare(node string, before []*Partition, count int32) {
	var scopes []*scope.Scope
	for _, old := range before {
		scopes = append(scopes, old.site(node).operator.(scoped).scope())
	}
	p.site(node).operator.(scoped).scope().Reshare(scopes, int(p.env.Partition), int(count))
}

// TakeLoadedWrites returns the external writes of the commit that Load was given. Unless the
// tables are known to have moved on, they must be applied before the partition takes a record.
func (p *Partition) TakeLoadedWrites() (all []scope.Writes) {
	for _, s := range p.sites {
		if op, ok := s.operator.(scoped); ok {
			all = append(all, op.scope().TakeLoadedWrites()...)
		}
	}
	return all
}

func (p *Plan) eachExternal(visit func(n *node, f *Function, d *scope.Declaration)) {
	for _, n := range p.nodes {
		if f, ok := n.Step.(*Function); ok {
			for _, d := range f.States {
				if d.External != nil {
					visit(n, f, d)
				}
			}
		}
	}
}

// WrittenTables names the external tables that the job writes.
func (p *Plan) WrittenTables() (tables []string) {
	p.eachExternal(func(_ *node, _ *Function, d *scope.Declaration) {
		if !d.ReadOnly {
			tables = append(tables, d.Name)
		}
	})
	return tables
}

// TableWriter is the node that writes an external table, and the columns that it writes.
type TableWriter struct {
	Node    string `json:"node"`
	Columns string `json:"columns"`
}

// TableWriters returns the writer of each table.
func (p *Plan) TableWriters() map[string]TableWriter {
	writers := map[string]TableWriter{}
	p.eachExternal(func(n *node, f *Function, d *scope.Declaration) {
		if !d.ReadOnly {
			writers[d.Name] = TableWriter{n.Name, heldSchema(slices.Concat(f.key, d.Values)).String()}
		}
	})
	return writers
}

// CheckTables makes sure that the job's external tables can be used.
func (p *Plan) CheckTables(ctx context.Context) (err error) {
	defer recoverInto(&err)
	p.eachExternal(func(n *node, f *Function, d *scope.Declaration) {
		if err != nil {
			return
		}
		if cause := d.External.Check(ctx, f.key, d.Values, !d.ReadOnly); cause != nil {
			err = fmt.Errorf("node %q cannot use table %q: %w", n.Name, d.Name, cause)
		}
	})
	return err
}

// checkTableWriters refuses a table with two writers, since each would miss the other's rows in flight.
func (c *compiler) checkTableWriters(plan *Plan) {
	writers := map[string]string{}
	plan.eachExternal(func(n *node, _ *Function, d *scope.Declaration) {
		if other := writers[d.Name]; other != "" && other != n.Name && !d.ReadOnly {
			c.report(n.Name).errorf("node %q writes table %q too: let one write it, and give the other a view", other, d.Name)
		} else if !d.ReadOnly {
			writers[d.Name] = n.Name
		}
	})
}
