// Package exchange moves rows, watermarks and epochs' markers between partitions, through a topic of the job's own.
package exchange

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

// KeyGroups is the number of groups that keys hash into. A partition holds a
// range of them. Both the number and the hash are part of the stored format.
const KeyGroups = 1 << 15

// PartitionOf returns the home of a key.
func PartitionOf(key []byte, partitions int) int {
	return int(xxh3.Hash(key)%KeyGroups) * partitions / KeyGroups
}

// Repartition sends each row to its key's partition, through a topic of the job's own.
type Repartition struct {
	By []string
	// Side tells a node's two apart. ToAll says that every partition gets every row.
	Side  string
	ToAll bool
	// Rekeyer, if not nil, gives what makes By a part of a table's key.
	Rekeyer interface {
		Rekey(in op.Edge, by []string) []op.Inner
	}

	key columnar.Schema
}

// Kind implements op.Step.
func (*Repartition) Kind() op.Kind { return op.Kind{Name: "repartition", Pure: true} }

// Prepare implements op.Preparer.
func (r *Repartition) Prepare(in []op.Edge, _ op.Reporter) [][]op.Inner {
	if !in[0].IsTable() || r.Rekeyer == nil {
		return nil
	}
	return [][]op.Inner{r.Rekeyer.Rekey(in[0], r.By)}
}

// Plan implements op.Step.
func (r *Repartition) Plan(in []op.Edge, report op.Reporter) op.Props {
	out := in[0]
	if out.IsTable() {
		out = out.AsChanges(out.UpdateKey)
	}
	if out.IsTable() && (r.ToAll || !op.ContainsAll(out.UpdateKey, r.By)) {
		out.RequireAppendOnly(report) // a removal would not follow its row
	}
	// Sorted, so that a key's home does not depend on the order in which its columns are listed.
	r.key = out.Fields(slices.Sorted(slices.Values(r.By)), report.At("by"))
	out.Topics, out.PlacedBy, out.Original = []string{op.Repartitioned}, op.SortedUnion(r.By), false
	return op.Props{Out: out, Places: true, PassesTombstones: true}
}

// Needs implements op.Step.
func (r *Repartition) Needs(wanted op.Names) op.Names { return wanted.With(r.By...) }

// Open implements op.Step.
func (*Repartition) Open(at *op.Context) (op.Operator, error) { return at.Shuffle, nil }

// Spell says what the topic's rows hold and how they are placed. It is stored.
func (r *Repartition) Spell(carried columnar.Schema) string {
	return fmt.Sprintf("(%s) by (%s)", op.HeldSchema(carried), op.HeldSchema(r.key))
}
