package scope

import (
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// store is one declared state's table.
type store struct {
	*Declaration
	table *keyed.Table
	// live holds the run's values. It is made by the first access, which knows their type.
	live interface {
		isFull() bool
		end()
	}

	// written is when each row was last changed, with a TTL.
	written  *keyed.Cells
	expiries schedule

	// With a sub-key, members lists each key's rows, and place is each row's index in its list.
	members map[string][]int32
	place   []int32
	key     *columnar.Batch
	spelt   []byte

	// formers has a table for each of Formers, which only a load fills.
	formers []*keyed.Table
	// outside is nil unless the state is external.
	outside *outside
}

func newStore(d *Declaration, key columnar.Schema, newTable TableMaker) *store {
	if d.Reach != Keyed {
		key = nil
	}
	if d.ReadOnly {
		newTable = keyed.New
	}
	var extra columnar.Schema
	switch {
	case d.External != nil:
		extra = columnar.Schema{clearedField}
	case d.TTL > 0:
		extra = columnar.Schema{{Name: "__written", Type: columnar.Type{Kind: columnar.Timestamp}}}
	}
	rowKey := slices.Concat(key, d.SubKey)
	st := &store{Declaration: d, table: newTable(d.Name, rowKey, slices.Concat(d.Values, extra)), key: columnar.NewBatch(key)}
	for _, former := range d.Formers {
		st.formers = append(st.formers, keyed.New(former.Name, rowKey, slices.Concat(former.Values, extra)))
	}
	if d.External != nil {
		st.outside = newOutside(st)
	}
	if d.TTL > 0 {
		st.written = st.table.Values[len(d.Values)]
	}
	if len(d.SubKey) > 0 {
		st.members = map[string][]int32{}
	}
	return st
}

// owner returns the node's key within a row's, and the sub-key after it.
func (st *store) owner(id int32) (key, subKey []byte) {
	st.spelt = st.table.AppendKeyOf(st.spelt[:0], id)
	st.key.Truncate(0)
	subKey = keyed.ReadKey(st.spelt, st.key.Columns)
	return st.spelt[:len(st.spelt)-len(subKey)], subKey
}

func (st *store) added(id int32, key []byte) {
	if st.members != nil {
		st.place = reach(st.place, id)
		st.place[id] = int32(len(st.members[string(key)]))
		st.members[string(key)] = append(st.members[string(key)], id)
	}
}

func (st *store) remove(id int32) {
	if st.members != nil {
		key, _ := st.owner(id)
		list := st.members[string(key)]
		last := list[len(list)-1]
		list[st.place[id]], st.place[last] = last, st.place[id]
		st.members[string(key)] = list[:len(list)-1]
		if len(list) == 1 {
			delete(st.members, string(key))
		}
	}
	st.table.Delete(id)
	st.expiries.cancel(id)
}

func (st *store) addKeys(keys map[string]bool, now int64) {
	for _, id := range st.table.Live() {
		if key, _ := st.owner(id); st.expiry(id) > now && !keys[string(key)] {
			keys[string(key)] = true
		}
	}
}

func (st *store) expiry(id int32) int64 {
	if st.written == nil || !st.written.Valid[id] || st.written.Ints[id] > math.MaxInt64-int64(st.TTL) {
		return math.MaxInt64
	}
	return st.written.Ints[id] + int64(st.TTL)
}

// refresh never moves a row's time back, so a row that arrives out of order cannot shorten its life.
func (st *store) refresh(id int32, now int64) {
	if st.written != nil && (!st.written.Valid[id] || now > st.written.Ints[id]) {
		st.table.Touch(id)
		st.written.Ints[id], st.written.Valid[id] = now, true
		st.expiries.set(id, st.expiry(id))
	}
}

func (st *store) reclaim(now int64) {
	for id, ok := st.expiries.due(now); ok; id, ok = st.expiries.due(now) {
		st.remove(id)
	}
}
