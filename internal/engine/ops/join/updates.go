package join

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// effect is what an update does to its side.
type effect uint8

const (
	noEffect effect = iota
	adds
	replaces
	removes
)

// updater applies a run of updates to a side, a column at a time, so that cache misses overlap. The run holds a key once.
// After look, the caller stores some of its first rows, and then takes each of those through begin and end, in order. Finish comes last.
type updater struct {
	*side
	from *reader
	// keepsNulls says that a row which matches nothing is stored too.
	keepsNulls bool

	// These have an entry for each row of the run.
	ids, groupOf []int32
	effects      []effect

	added, addedGroups, written, scratch []int32
	numbered                             *columnar.Batch
	addedKeys                            op.Selection
	// gone are the rows that have been removed, and shrunk their groups.
	gone, shrunk []int32
	spelt        []byte
}

func newUpdater(s *side, keepsNulls bool) *updater {
	return &updater{side: s, from: newReader(s.sideLayout), keepsNulls: keepsNulls, numbered: columnar.NewBatch(s.key())}
}

// look finds what the rows of a run would do, and changes nothing.
func (u *updater) look(in *op.Batch, at op.Cursor, most int) error {
	start := at.Row
	u.from.open(in, start, most)
	rows := u.from.key.Rows
	u.ids, u.groupOf, u.effects = op.Resize(u.ids, rows), op.Resize(u.groupOf, rows), op.Resize(u.effects, rows)
	u.groups.Find(u.from.by, u.groupOf)
	if err := u.findRows(at.Given > 0); err != nil {
		return err
	}
	for row, id := range u.ids {
		switch isRemoval := in.IsDeleted(start + row); {
		case id == keyed.Missing && !isRemoval && (u.keepsNulls || !u.from.hasNull(row)):
			u.effects[row] = adds
		case id != keyed.Missing && isRemoval:
			u.effects[row] = removes
		case id != keyed.Missing && !u.holds(id, start+row):
			u.effects[row] = replaces
		default:
			u.effects[row] = noEffect
		}
	}
	return nil
}

// findRows gives the run's stored rows their ids, and brings in those that are in later parts.
func (u *updater) findRows(isFirstBegun bool) error {
	switch {
	case u.lists == nil:
		copy(u.ids, u.groupOf)
		return nil
	case u.isSerial:
		return u.findBegun(isFirstBegun)
	}
	if u.table.Find(u.from.key.Columns, u.ids); u.pager.ColdRows() == 0 {
		return nil
	}
	isWanted := false
	for row, id := range u.ids {
		if id == keyed.Missing && u.count(u.groupOf[row]) > partRows {
			u.spelt, isWanted = keyed.AppendKey(u.spelt[:0], u.from.key.Columns, row), true
			u.pager.WantRow(u.table, u.spelt)
		}
	}
	if !isWanted {
		return nil
	}
	err := u.pager.FetchRows()
	u.table.Find(u.from.key.Columns, u.ids)
	return err
}

// findBegun is findRows where every row is new, but for one that has stopped among its pairs. That is the last of its group.
func (u *updater) findBegun(isFirstBegun bool) error {
	for row := range u.ids {
		u.ids[row] = keyed.Missing
	}
	if !isFirstBegun || u.groupOf[0] == keyed.Missing {
		return nil
	}
	last, err := u.rowsFrom(u.groupOf[0], u.count(u.groupOf[0])-1)
	if err == nil {
		u.ids[0] = last[0]
	}
	return err
}

func (u *updater) holds(id int32, row int) bool {
	for i, cells := range u.cells {
		if !cells.Holds(id, u.from.values[i], row) {
			return false
		}
	}
	return true
}

// store writes the upserts among the run's first rows.
func (u *updater) store(rows int) {
	u.added, u.written = u.added[:0], u.written[:0]
	for row, e := range u.effects[:rows] {
		if e == adds {
			u.added = append(u.added, int32(row))
		}
		if e == adds || e == replaces {
			u.written = append(u.written, int32(row))
		}
	}
	if len(u.added) > 0 {
		u.addKeys()
	}
	if len(u.written) == 0 {
		return
	}
	ids := op.Resize(u.scratch, len(u.written))
	for i, row := range u.written {
		ids[i], u.written[i] = u.ids[row], row+int32(u.from.start)
	}
	u.table.Touch(ids...)
	for i, cells := range u.cells {
		cells.SetRows(ids, u.from.values[i], u.written)
	}
	u.scratch = ids
}

// addKeys gives the added rows their groups and their ids.
func (u *updater) addKeys() {
	key := u.addedKeys.Keep(u.from.key, u.added).Columns
	groups, ids := op.Resize(u.addedGroups, len(u.added)), op.Resize(u.scratch, len(u.added))
	for i, row := range u.added {
		groups[i] = u.groupOf[row]
	}
	if u.lists != nil && slices.Contains(groups, keyed.Missing) {
		u.lists.intern(key[:len(u.by)], groups)
	}
	if u.isSerial {
		u.number(groups, ids)
	} else {
		u.table.Intern(key, ids)
	}
	if u.lists == nil {
		copy(groups, ids)
	}
	for i, row := range u.added {
		u.ids[row], u.groupOf[row] = ids[i], groups[i]
	}
	u.addedGroups, u.scratch = groups, ids
}

// number adds a row to the table for each of some groups.
func (u *updater) number(groups, ids []int32) {
	u.numbered.Truncate(0)
	by, serials := u.numbered.Columns[:len(u.by)], u.numbered.Columns[len(u.by):]
	for range ids {
		serials[0].Ints = append(serials[0].Ints, u.nextSerial)
		u.nextSerial++
	}
	u.table.Intern(serials, ids)
	u.groups.GatherKeys(by, groups) // as a key has them, with no -0
	for i, cells := range u.byCells {
		cells.Scatter(ids, by[i])
	}
}

// begin makes a new row one of its group's.
func (u *updater) begin(row int) error {
	if u.effects[row] != adds {
		return nil
	}
	return u.list(u.groupOf[row], u.ids[row])
}

// end takes a removed row from its group.
func (u *updater) end(row int) error {
	if u.effects[row] != removes {
		return nil
	}
	u.gone, u.shrunk = append(u.gone, u.ids[row]), append(u.shrunk, u.groupOf[row])
	return u.unlist(u.groupOf[row], u.ids[row])
}

// finish deletes the removed rows, whose keys can still be gathered until the commit.
func (u *updater) finish() {
	if u.lists != nil {
		u.storePositions()
		u.lists.release(u.shrunk)
	}
	u.table.DeleteAll(u.gone)
	u.gone, u.shrunk = u.gone[:0], u.shrunk[:0]
}
