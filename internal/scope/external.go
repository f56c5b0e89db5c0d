package scope

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// External is a table outside the job's store. Its errors are Retriable unless they need a person.
type External interface {
	// Fits refuses columns that such a table cannot have.
	Fits(key, values columnar.Schema) error
	// Check makes sure that the table can be used.
	Check(ctx context.Context, key, values columnar.Schema, writes bool) error
	// Accept refuses a row that the table could not hold, and rounds one as the table would.
	Accept(columns []*columnar.Column, row int) error
	// AcceptKey refuses a key that Accept takes, and that the table could still not index.
	AcceptKey(key []*columnar.Column, row int) error
	// AcceptLookup refuses a key that the table cannot even be asked for.
	AcceptLookup(keys *columnar.Batch, row int) error
	// Read appends the rows that have the keys to a batch of the key's columns and then the values'.
	Read(ctx context.Context, keys, into *columnar.Batch) error
	// Write sets some rows and deletes some keys, all or none, unless it has seen a fence at least as high.
	Write(ctx context.Context, fence Fence, set, deleted *columnar.Batch) error
}

// Fence orders the writes of one partition of one job.
type Fence struct {
	Job       string
	Partition int32
	Commit    int64
}

// Writes are one commit's changes to an external table.
type Writes struct {
	*Declaration
	set, deleted *columnar.Batch
}

// Apply makes the changes. It may be called again, and by anyone, once their commit is confirmed.
func (w Writes) Apply(ctx context.Context, fence Fence) error {
	if err := w.External.Write(ctx, fence, w.set, w.deleted); err != nil {
		return fmt.Errorf("writing committed state to table %q: %w", w.Name, redact.Mark(err))
	}
	return nil
}

var clearedField = columnar.Field{Name: "__cleared", Type: columnar.Type{Kind: columnar.Bool}}

// fetchKeys bounds the keys of one read.
const fetchKeys = 2048

// outside is the part of a store that stands for an external table.
//
// The store's own table holds only what the external one may lack: the rows that
// changed since the last commit, and those of that commit, which are applied before
// the next. So a read finds a key there, or else its current value outside.
type outside struct {
	*store
	cleared *keyed.Cells
	// sealed are the rows of the last commit.
	sealed []int32
	// fetched is what was read for the batch in hand. A key that the table lacks is marked as cleared.
	fetched     *keyed.Table
	keys, found *columnar.Batch
}

func newOutside(st *store) *outside {
	key := st.key.Schema
	return &outside{
		store: st, cleared: st.table.Values[len(st.Values)], fetched: keyed.New(st.Name, key, append(slices.Clone(st.Values), clearedField)),
		keys: columnar.NewBatch(key), found: columnar.NewBatch(slices.Concat(key, st.Values)),
	}
}

// intern is InternOne, after which a new row holds what the external table does.
func (o *outside) intern(s *Scope) (id int32, isNew bool) {
	if id = o.table.FindOne(s.Key); id != keyed.Missing {
		return id, false
	}
	o.key.Truncate(0)
	keyed.ReadKey(s.Key, o.key.Columns)
	if err := o.External.AcceptLookup(o.key, 0); err != nil {
		panic(BadKey{fmt.Errorf("state %q: %w", o.Name, err)})
	}
	if o.fetched.FindOne(s.Key) == keyed.Missing {
		o.fetch(s)
	}
	id, _ = o.table.InternOne(s.Key)
	row := o.fetched.FindOne(s.Key)
	for i, cells := range o.table.Values {
		cells.Copy(id, o.fetched.Values[i], row)
	}
	return id, true
}

func (o *outside) fetch(s *Scope) {
	o.fetched.Reset()
	o.keys.Truncate(0)
	o.found.Truncate(0)
	o.want(s.Key)
	for key := range s.Upcoming {
		o.want(key)
		if o.fetched.Len() >= fetchKeys {
			break
		}
	}
	if err := o.read(s.Context()); err != nil {
		o.fetched.Reset()
		if err = fmt.Errorf("reading table %q: %w", o.Name, redact.Mark(err)); errors.As(err, &Retriable{}) {
			panic(Retriable{err})
		}
		panic(Misuse{err})
	}
}

// want asks for a key, unless it is at hand or is one that the table cannot have.
func (o *outside) want(key []byte) {
	if o.table.FindOne(key) != keyed.Missing {
		return
	}
	id, isNew := o.fetched.InternOne(key)
	if !isNew {
		return
	}
	mark := o.fetched.Values[len(o.Values)]
	mark.Ints[id], mark.Valid[id] = 1, true
	keyed.ReadKey(key, o.keys.Columns)
	if o.acceptKey(o.keys.Columns, o.keys.Rows) == nil && o.External.AcceptLookup(o.keys, o.keys.Rows) == nil {
		o.keys.Rows++
	}
	o.keys.Truncate(o.keys.Rows)
}

func (o *outside) read(ctx context.Context) error {
	if o.keys.Rows == 0 {
		return nil
	}
	if err := o.External.Read(ctx, o.keys, o.found); err != nil {
		return err
	}
	ids, keyCount := make([]int32, o.found.Rows), len(o.keys.Columns)
	o.fetched.Find(o.found.Columns[:keyCount], ids)
	for _, id := range ids {
		mark := o.fetched.Values[len(o.Values)]
		if id == keyed.Missing || !mark.Valid[id] {
			return errors.New("it has two rows for one key, or takes two keys for equal that are not: make the key unique, and compare it byte for byte")
		}
		mark.SetNull(id)
	}
	for i := range o.Values {
		o.fetched.Values[i].Scatter(ids, o.found.Columns[keyCount+i])
	}
	return nil
}

func (o *outside) acceptKey(key []*columnar.Column, row int) error {
	if slices.ContainsFunc(key, func(c *columnar.Column) bool { return c.IsNull(row) }) {
		return errors.New("a table has no row for a null key")
	}
	return o.External.Accept(key, row)
}

// accept is the last chance to refuse a value: after the commit it would hold up every other.
func (o *outside) accept(id int32, values []*columnar.Column, row int) error {
	o.owner(id)
	return errors.Join(o.acceptKey(o.key.Columns, 0), o.External.AcceptKey(o.key.Columns, 0), o.External.Accept(values, row))
}

func (o *outside) has(id int32) bool { return !o.cleared.Valid[id] }

// setPresent reports whether that changes the row.
func (o *outside) setPresent(id int32, present bool) bool {
	if o.has(id) == present {
		return false
	}
	o.table.Touch(id)
	o.cleared.SetNull(id)
	if !present {
		o.cleared.Ints[id], o.cleared.Valid[id] = 1, true
	}
	return true
}

func (o *outside) writes(ids []int32) Writes {
	w := Writes{o.Declaration, columnar.NewBatch(o.found.Schema), columnar.NewBatch(o.keys.Schema)}
	for i, id := range ids {
		into := w.deleted
		if o.has(id) {
			into = w.set
			for at := range o.Values {
				o.table.Values[at].Gather(into.Columns[len(o.keys.Columns)+at], ids[i:i+1])
			}
		}
		o.table.GatherKeys(into.Columns[:len(o.keys.Columns)], ids[i:i+1])
		into.Rows++
	}
	return w
}

// EndBatch forgets what was read from external tables, which others may change.
func (s *Scope) EndBatch() {
	for _, st := range s.stores {
		if st.outside != nil && st.outside.fetched.Len() > 0 {
			st.outside.fetched.Reset()
		}
		if st.ReadOnly {
			st.table.Settle()
		}
	}
}

// Seal returns the writes since the last call, whose own must have been applied.
func (s *Scope) Seal() (all []Writes) {
	for _, st := range s.stores {
		o := st.outside
		if o == nil || st.ReadOnly {
			continue
		}
		for _, id := range o.sealed {
			if !st.table.IsChanged(id) {
				st.table.Delete(id)
			}
		}
		o.sealed = slices.DeleteFunc(append(o.sealed[:0], st.table.Changed()...), func(id int32) bool { return !st.table.IsLive(id) })
		if len(o.sealed) > 0 {
			all = append(all, o.writes(o.sealed))
		}
	}
	return all
}

// TakeLoadedWrites returns the writes of the commit that was just loaded, and forgets them. The caller
// applies them before the next call, or drops them because the tables have moved on.
func (s *Scope) TakeLoadedWrites() (all []Writes) {
	for _, st := range s.stores {
		if st.outside == nil {
			continue
		}
		for ids := range st.table.All(st.table.Len()) {
			all = append(all, st.outside.writes(ids))
		}
		st.clear()
	}
	return all
}
