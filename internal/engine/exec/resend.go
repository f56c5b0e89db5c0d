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
	err = r.partition.resend(ctx, node, rows, op.BatchKind{Final: true}) // so that a filter remembers nothing
	return r.partition.output.take(nil).Output, err
}

// Recall shows the rows of a node to the filters after it, which must send a tombstone when one that a mend has sent stops passing.
func (p *Partition) Recall(ctx context.Context, node string, rows *columnar.Batch) (err error) {
	defer fatal.Recover(&err)
	p.resends = true
	defer func() { p.resends = false }()
	return p.resend(ctx, node, rows, op.BatchKind{Recalled: true})
}

func (p *Partition) resend(ctx context.Context, node string, rows *columnar.Batch, kind op.BatchKind) error {
	p.begin(ctx)
	from := p.named(node)
	return from.Emit(op.NewProjection(rows.Schema, from.Layout.Carried).Of(&op.Batch{Batch: *rows, BatchKind: kind}))
}

// takesResentRows reports that it is a sink, or hands rows on one by one. Any other has had them, or has rows of its own for its sinks.
func (s *instance) takesResentRows() bool {
	return s.Writes != nil || s.PassesTombstones && s.exchange == nil
}
