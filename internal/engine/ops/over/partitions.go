package over

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/multiset"
	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// passedSchema counts the rows, and the groups of peers, that have been dropped from the front of a partition.
var passedSchema = columnar.Schema{{Name: "__rows", Type: op.Int64Type}, {Name: "__groups__count", Type: op.Int64Type}}

// partitions puts each key's rows in order, and computes their results.
type partitions struct {
	rows *keyed.Table
	// keys numbers the sets of the forests, and has what the calls keep for each.
	keys  *keyed.Table
	keyOf []int32
	// placed has the rows. Leaders has them too if countsGroups is set, where only the first of some peers weighs anything.
	placed, leaders multiset.Forest
	countsGroups    bool
	// order, along and passed are nil unless they are needed.
	order, along *keyed.Cells
	descending   bool
	passed       []*keyed.Cells
	ties         []*keyed.Cells
	calls        []*evaluator
	sliders      []*slider
}

// newPartitions takes the table of rows, and what finds the cells of an input column in it.
func newPartitions(o *Over, in op.Edge, rows *keyed.Table, cellsOf func(string) *keyed.Cells, newTable func(string, columnar.Schema, columnar.Schema) *keyed.Table) *partitions {
	ps := &partitions{rows: rows, order: cellsOf(o.Order), along: cellsOf(o.Along), descending: o.Descending}
	for _, name := range slices.Concat([]string{op.OrderColumn}, slices.Sorted(slices.Values(in.Columns.Names()))) {
		if cells := cellsNamed(rows, name); cells != nil && cells != ps.order {
			ps.ties = append(ps.ties, cells)
		}
	}
	var kept columnar.Schema
	for _, f := range o.functions {
		if f.family == aggregating {
			kept = append(append(kept, f.state...), f.countField("start"), f.countField("end"))
		} else if f.family == picking && f.isCumulative() && o.InTime {
			kept = append(kept, columnar.Field{Name: f.Name, Type: f.result})
		}
	}
	remembers := o.InTime && slices.ContainsFunc(o.functions, func(f function) bool { return f.isCumulative() })
	if remembers {
		kept = append(kept, passedSchema...)
	}
	if ps.keys = newTable("keys", o.key, kept); remembers {
		ps.passed = ps.keys.Values[len(kept)-len(passedSchema):]
	}
	for _, f := range o.functions {
		c := &evaluator{function: f, argument: cellsOf(f.Argument), otherwise: cellsOf(f.Default), picked: cellsNamed(ps.keys, f.Name)}
		if f.family == aggregating {
			c.slider = newSlider(c, accumulator.Store{Cells: ps.keys.Values[kept.Index(f.Name):], Groups: ps.keys, Key: o.key, NewTable: newTable})
			ps.sliders = append(ps.sliders, c.slider)
		}
		ps.calls = append(ps.calls, c)
		ps.countsGroups = ps.countsGroups || f.Function == "dense_rank" || f.start.unit == Groups && cmp.Or(f.start.Offset, f.end.Offset) != nil
	}
	return ps
}

func cellsNamed(table *keyed.Table, name string) *keyed.Cells {
	for _, cells := range table.Values {
		if cells.Field.Name == name {
			return cells
		}
	}
	return nil
}

func setCount(cells *keyed.Cells, id int32, count int) {
	cells.Ints[id], cells.Valid[id] = int64(count), count != 0
}

func (ps *partitions) compareOrder(a, b int32) int {
	if ps.order == nil {
		return 0
	}
	return bytes.Compare(ps.order.Bytes(a), ps.order.Bytes(b))
}

// compare breaks ties by where rows came from, if that is kept, and then by their values. So no result depends on the order of arrival.
func (ps *partitions) compare(a, b int32) int {
	if order := ps.compareOrder(a, b); order != 0 {
		return order
	}
	for _, cells := range ps.ties {
		if order := compareCells(cells, a, b); order != 0 {
			return order
		}
	}
	var x, y [64]byte
	return bytes.Compare(ps.rows.AppendKeyOf(x[:0], a), ps.rows.AppendKeyOf(y[:0], b))
}

func compareCells(cells *keyed.Cells, a, b int32) int {
	switch {
	case cells.Valid[a] != cells.Valid[b] && cells.Valid[a]:
		return -1
	case cells.Valid[a] != cells.Valid[b]:
		return 1
	case len(cells.Field.Type.Fields) > 0:
		return bytes.Compare(cells.Bytes(a), cells.Bytes(b))
	}
	values := cells.Values()
	return values.Compare(a, &values, b)
}

// place puts a row among its key's. It leaves the sliders as they are.
func (ps *partitions) place(key, id int32, compare func(id, other int32) int) {
	ps.keyOf = op.Reach(ps.keyOf, id)
	ps.keyOf[id] = key
	ps.placed.Insert(key, id, 1, compare)
	if !ps.countsGroups {
		return
	}
	ps.leaders.Insert(key, id, 0, compare)
	if row := ps.placed.Rank(id); row == 0 || ps.compareOrder(ps.placed.At(key, row-1), id) != 0 {
		ps.leaders.SetWeight(id, 1)
	}
	if next := ps.placed.Next(id); next != multiset.None && ps.compareOrder(id, next) == 0 {
		ps.leaders.SetWeight(next, 0)
	}
}

func (ps *partitions) unplace(id int32) {
	if ps.countsGroups {
		if next := ps.placed.Next(id); next != multiset.None && ps.leaders.Weight(id) > 0 {
			ps.leaders.SetWeight(next, 1)
		}
		ps.leaders.Remove(ps.keyOf[id], id)
	}
	ps.placed.Remove(ps.keyOf[id], id)
}

func (ps *partitions) forget() {
	ps.placed, ps.leaders, ps.keyOf = multiset.Forest{}, multiset.Forest{}, nil
	for _, s := range ps.sliders {
		s.Forget()
		s.evaluated = keyed.Missing
	}
}

// partition finds one key's rows by their positions, from 0. It is valid until one is placed or unplaced.
type partition struct {
	*partitions
	key  int32
	size int
	// listed has the rows from the position first on, and peers is what peersOf last gave. Both only save time.
	listed []int32
	first  int
	peers  [2]int
}

func (ps *partitions) of(key int32) partition {
	return partition{partitions: ps, key: key, size: int(ps.placed.Total(key))}
}

func (p *partition) at(row int) int32 {
	if i := row - p.first; i >= 0 && i < len(p.listed) {
		return p.listed[i]
	}
	return p.placed.At(p.key, int64(row))
}

// appendRows appends the ids from one position up to another.
func (p *partition) appendRows(ids []int32, from, to int) []int32 {
	for row := from; row < to; row++ {
		if row == from {
			ids = append(ids, p.at(row))
		} else {
			ids = append(ids, p.placed.Next(ids[len(ids)-1]))
		}
	}
	return ids
}

// search returns the first position from which a test holds, or the size. It costs a logarithm of the distance from a hint.
func (p *partition) search(hint int, holds func(row int) bool) int {
	low, high := min(hint, p.size), min(hint, p.size)
	for step := 1; low > 0 && holds(low-1); step *= 2 {
		low, high = max(0, low-step), low-1
	}
	for step := 1; high < p.size && !holds(high); step *= 2 {
		low, high = high+1, min(p.size, high+step)
	}
	return low + sort.Search(high-low, func(i int) bool { return holds(low + i) })
}

// peersOf returns the position of a row's first peer, and that after its last.
func (p *partition) peersOf(row int) [2]int {
	if row < p.peers[0] || row >= p.peers[1] {
		own := p.at(row)
		for past := range p.peers {
			p.peers[past] = p.search(row+past, func(other int) bool { return p.compareOrder(p.at(other), own) >= past })
		}
	}
	return p.peers
}

// groupOf counts the groups of peers before a row's.
func (p *partition) groupOf(row int) int {
	id := p.at(row)
	return int(p.leaders.Rank(id) + p.leaders.Weight(id) - 1)
}

func (p *partition) startOfGroup(group int) int {
	if id := p.leaders.At(p.key, int64(max(group, 0))); id != multiset.None {
		return int(p.placed.Rank(id))
	}
	return p.size
}

// dropped returns the counts of passedSchema.
func (p *partition) dropped() (rows, groups int) {
	if p.passed == nil {
		return 0, 0
	}
	return int(p.passed[0].Ints[p.key]), int(p.passed[1].Ints[p.key])
}
