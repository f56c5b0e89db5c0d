package join

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/changes"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
)

// tablePlan is what is settled about a join that takes no notice of time.
type tablePlan struct {
	// isTable describes the inputs as they were before Prepare.
	isTable [2]bool
	sides   [2]sideLayout
	// restNames are those that the rest of each side's key has in the output.
	restNames [2][]string
	// alone names the key column that tells a row without a match from one whose partner's key is null.
	alone string
	// rowKey tells the output's rows apart.
	rowKey []string
}

// Prepare implements op.Preparer. It makes the join's key a part of each stored side's, so that a removal follows its row.
func (j *Join) Prepare(in []op.Edge, report op.Reporter) [][]op.Inner {
	j.isTable = [2]bool{in[leftSide].IsTable(), in[rightSide].IsTable()}
	if j.isTimed() || len(j.By) == 0 {
		return nil
	}
	chains := make([][]op.Inner, len(in))
	for side, edge := range in {
		edge.ShownKey(j.By, report.At("by"))
		if !j.Lookup && !j.givesStream() || side == rightSide && edge.IsTable() {
			chains[side] = changes.KeyedBy(edge, j.By, sideNames[side])
		}
	}
	if slices.ContainsFunc(in, func(e op.Edge) bool { return !op.ContainsAll(e.Columns.Names(), j.By) }) {
		return nil
	}
	return chains
}

// givesStream reports that no pair of a join of whole tables is ever taken back, so that its rows need no keys.
func (j *Join) givesStream() bool { return j.Type == Inner && j.isTable == [2]bool{} }

func (j *Join) declareTables(in []op.Edge, columns columnar.Schema) op.Props {
	out, spelt := op.Edge{Columns: columns}, parts.Keyed(j.key, nil).TableJoin(j.Type.keeps(leftSide), j.Type.keeps(rightSide)).NullsMatch(j.NullsMatch)
	j.rowKey, j.restNames, j.reads = slices.Clone(j.By), [2][]string{}, op.NamesIn(columns)
	for side, edge := range in {
		j.sides[side] = layOutSide(edge, j.key, j.givesStream())
		j.sides[side].nullsMatch = j.NullsMatch
		spelt.Side(sideNames[side], j.sides[side].key(), j.sides[side].values, j.isTable[side])
		for _, f := range j.sides[side].rest {
			name := f.Name
			if edge.Columns.Index(name) < 0 {
				out, name = out.WithHidden(columnar.Field{Name: "__key_" + sideNames[side] + "_" + strings.TrimPrefix(name, "__key_"), Type: f.Type})
			}
			j.restNames[side] = append(j.restNames[side], name)
		}
		j.rowKey = append(j.rowKey, j.restNames[side]...)
	}
	if j.Type != Inner {
		out, j.alone = out.WithHidden(columnar.Field{Name: "__key_alone", Type: op.Int64Type})
		j.rowKey = append(j.rowKey, j.alone)
	}
	hasTable := j.isTable[leftSide] || j.isTable[rightSide]
	if !j.givesStream() {
		out = out.AsChanges(j.rowKey)
		out.UniqueBy = j.visibleKey(in)
	} else {
		out.Identity = j.visibleKey(in)
	}
	return op.Props{
		Out: out, Expands: pairsWith(in[rightSide]),
		Keyed:   &op.Keying{By: j.By, Reuses: true},
		Require: []op.Requirement{{Side: "-left"}, {Side: "-right"}},
		State:   &op.State{Key: j.key, Parts: spelt, Mirrors: hasTable, Identity: j.rowKey},
	}
}

// visibleKey is nil unless some columns are known to tell the joined rows apart.
func (j *Join) visibleKey(in []op.Edge) []string {
	keys := [2][]string{in[leftSide].TableKey(), in[rightSide].TableKey()}
	if keys[leftSide] == nil || keys[rightSide] == nil {
		return nil
	}
	for side, key := range keys {
		if op.ContainsAll(j.By, keys[1-side]) && !j.Type.keeps(1-side) {
			return key
		}
	}
	if j.Type != Inner {
		return nil // a row without a match may look like one whose partner's key is null
	}
	isLeft := func(name string) bool { return slices.Contains(keys[leftSide], name) }
	return slices.Concat(keys[leftSide], slices.DeleteFunc(slices.Clone(keys[rightSide]), isLeft))
}

func (j *Join) declareLookup(in []op.Edge, columns columnar.Schema) op.Props {
	out, right := in[leftSide], layOutSide(in[rightSide], j.key, false)
	out.Columns, out.Original = columns, false
	if len(right.rest) > 0 {
		out.Identity = nil
	}
	j.sides, j.reads = [2]sideLayout{{by: j.key}, right}, op.NamesIn(in[rightSide].Columns)
	isTable := j.isTable[rightSide]
	props := op.Props{
		Out: out, Expands: pairsWith(in[rightSide]),
		Keyed:   &op.Keying{By: j.By},
		Require: []op.Requirement{{Side: "-left"}, {Side: "-right", Table: true, Untimed: true, Tombstones: !isTable}},
		State:   &op.State{Key: j.key, Parts: parts.Keyed(j.key, nil).LookupJoin().Side("right", right.key(), right.values, isTable), Mirrors: isTable},
	}
	props.State.TakesStream = !isTable
	return props
}

// pairsWith is stored with a remainder, beside the left input's columns.
func pairsWith(right op.Edge) string {
	return fmt.Sprintf("pairs with (%s)", op.HeldSchema(right.All()))
}
