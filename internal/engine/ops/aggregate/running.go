package aggregate

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

var touchedSchema = columnar.Schema{{Name: "__touched", Type: op.TimestampType}}

// runningOperator is an aggregate without a window.
type runningOperator struct {
	*intake
	groups *groups
	out    *op.Batch
	carry  *op.Projection
	always bool

	ttl int64
	// expiries has one entry per key, which may be earlier than its true expiry.
	expiries timeheap.Heap
	expired  []int32
	// undated are keys stored before the node had a TTL. Theirs starts at the next commit.
	undated []int32
}

func newRunningOperator(a *Aggregate, in *intake) *runningOperator {
	var extra columnar.Schema
	if a.TTL > 0 {
		extra = touchedSchema
	}
	return &runningOperator{
		intake: in, groups: newGroups(a.measures, a.key, extra, in.NewTable), ttl: int64(a.TTL), always: a.Always,
		out: op.NewBatch(in.Out.Columns), carry: op.NewProjection(in.Out.Columns, in.Carried),
	}
}

func (r *runningOperator) Push(_ int, in *op.Batch) error {
	shaped, err := r.take(in)
	if err != nil {
		return err
	}
	return r.into(r.groups, shaped, r.groups.intern(shaped))
}

func (r *runningOperator) Flush() error {
	if r.always {
		r.startOnlyGroup(r.groups)
	}
	r.groups.table.SortChanges()
	if err := r.send(r.groups.table.Changed(), false); err != nil || r.ttl == 0 {
		return err
	}
	now, touched := r.Now(), r.groups.extra[0]
	r.groups.table.Touch(r.undated...)
	r.undated = nil
	r.touch(r.groups.table.Changed(), now)
	r.expired = r.expired[:0]
	for id := range r.expiries.Due(now) {
		if expiry := eventtime.Plus(touched.Ints[id], r.ttl); expiry > now {
			r.expiries.Add(expiry, id)
		} else {
			r.expired = append(r.expired, id)
		}
	}
	err := r.send(r.expired, true)
	r.groups.remove(r.expired...)
	return err
}

func (r *runningOperator) touch(ids []int32, now int64) {
	touched := r.groups.extra[0]
	for _, id := range ids {
		if !touched.Valid[id] {
			r.expiries.Add(eventtime.Plus(now, r.ttl), id)
		}
		touched.Ints[id], touched.Valid[id] = now, true
	}
}

func (r *runningOperator) HasExpired(now int64) bool {
	return r.expiries.Next() <= now || len(r.undated) > 0
}

func (r *runningOperator) Index(rows func(*keyed.Table) []int32) {
	r.groups.Index(rows)
	if r.ttl == 0 {
		return
	}
	touched := r.groups.extra[0]
	for _, id := range rows(r.groups.table) {
		if touched.Valid[id] {
			r.expiries.Add(eventtime.Plus(touched.Ints[id], r.ttl), id)
		} else {
			r.undated = append(r.undated, id)
		}
	}
}

func (r *runningOperator) Forget() {
	r.groups.Forget()
	r.expiries, r.undated = timeheap.Heap{}, nil
}

// Dues makes an undated key due at once, since its null cell holds zero.
func (r *runningOperator) Dues(table *keyed.Table) func(int32) keyed.Dues {
	if r.ttl == 0 {
		return nil
	}
	return r.groups.Dues(table, func(id int32) keyed.Dues {
		return keyed.Dues{op.FireClock: keyed.Never, op.WallClock: eventtime.Plus(r.groups.extra[0].Ints[id], r.ttl)}
	})
}

func (r *runningOperator) send(groups []int32, deleted bool) error {
	for ids := range slices.Chunk(groups, op.BatchRows) {
		out := r.results(ids)
		out.Deleted = nil
		if deleted {
			out.Deleted = slices.Repeat([]bool{true}, len(ids))
		}
		if err := r.Emit(r.carry.Of(out)); err != nil {
			return err
		}
	}
	return nil
}

func (r *runningOperator) Show(each func(*columnar.Batch) error) error {
	for ids := range r.groups.table.All(op.BatchRows) {
		if err := each(&r.results(ids).Batch); err != nil {
			return err
		}
	}
	return nil
}

func (r *runningOperator) results(ids []int32) *op.Batch {
	r.out.Truncate(0)
	r.groups.table.GatherKeys(r.out.Columns[:len(r.groups.key)], ids)
	r.groups.results(r.out, ids)
	return r.out
}
