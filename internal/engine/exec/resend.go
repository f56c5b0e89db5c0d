package exec

import (
	"context"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// Resender gives the records that a node's rows become, apart from any running partition.
type Resender struct{ partition *Partition }

// NewResender takes the limits of the topics that are written.
func NewResender(job *plan.Plan, limits map[string]record.Limits) (Resender, error) {
	p, err := Open(job, Environment{Partitions: 1, Limits: limits})
	if err == nil {
		p.resends = true
	}
	return Resender{p}, err
}

// Resend takes rows that a node shows. A row that a later node cannot use gives no record, or a tombstone.
func (r Resender) Resend(ctx context.Context, node string, rows *columnar.Batch) (_ record.Buffer, err error) {
	defer fatal.Recover(&err)
	r.partition.begin(ctx)
	from, batch := r.partition.named(node), &op.Batch{Batch: *rows}
	batch.Final = true // so that a filter remembers nothing
	err = from.Emit(op.NewProjection(rows.Schema, from.Layout.Carried).Of(batch))
	return r.partition.output.take(nil).Output, err
}
