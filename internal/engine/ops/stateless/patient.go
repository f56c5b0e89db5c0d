package stateless

import (
	"errors"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Between epochs a table passes through states that no input stands for: a join's sides arrive apart, and an update
// is a removal in one partition and an insertion in another. A row that fails in one of those is no bad record.

// failureSchema has why a row fails, and a flag that is null until that has been reported.
var failureSchema = columnar.Schema{{Name: "__value", Type: op.StringType}, {Name: "__flag", Type: op.Int64Type}}

// declarePatience takes the key of the input. A row that fails at once is removed without having been there, which only changes allow.
func declarePatience(props op.Props, key columnar.Schema) op.Props {
	props.Out = props.Out.AsChanges(props.Out.UpdateKey)
	props.State = &op.State{Key: key, Parts: parts.Keyed(key, nil), Mirrors: true}
	props.Clocks = op.Clocks{AtEpochs: true, Sliced: true}
	return props
}

// Invariant: failing has the keys whose latest update failed, and those rows have been removed from the output.
type patientOperator struct {
	*projectOperator
	failing           *keyed.Table
	reasons, reported *keyed.Cells
	// queue has the rows that an epoch has yet to report.
	queue []int32

	key  *op.Projection
	keys *op.Batch
	ids  []int32
}

func newPatientOperator(p *projectOperator, key columnar.Schema) *patientOperator {
	failing := p.NewTable("failing", op.HeldSchema(key), failureSchema)
	return &patientOperator{
		projectOperator: p, failing: failing, reasons: failing.Values[0], reported: failing.Values[1],
		key: op.NewProjection(p.InputSchema(), key), keys: op.NewBatch(key),
	}
}

func (p *patientOperator) Push(_ int, in *op.Batch) error {
	out := p.compute(in)
	failed := withoutTombstones(in, op.FirstPerRow(p.failed))
	if len(failed) > 0 || p.failing.Len() > 0 {
		p.note(p.key.Of(in), failed)
	}
	return p.Emit(takeBack(out, failed))
}

// note relies on a batch of updates holding each key once.
func (p *patientOperator) note(key *op.Batch, failed []columnar.RowError) {
	p.ids, p.queue = op.Resize(p.ids, key.Rows), nil
	p.failing.Find(key.Columns, p.ids)
	for row, id := range p.ids {
		if len(failed) > 0 && failed[0].Row == row {
			p.remember(keyed.AppendKey(nil, key.Columns, row), failed[0].Err.Error())
			failed = failed[1:]
		} else if id != keyed.Missing {
			p.failing.Delete(id)
		}
	}
}

// remember leaves alone a row that goes on failing in the same way, so that it is reported once.
func (p *patientOperator) remember(key []byte, reason string) {
	id, isNew := p.failing.InternOne(key)
	if !isNew && string(p.reasons.Bytes(id)) == reason {
		return
	}
	p.failing.Touch(id)
	p.reasons.SetBytes(id, []byte(reason))
	p.reported.SetNull(id)
}

func (p *patientOperator) unreported() []int32 {
	return slices.DeleteFunc(p.failing.Live(), func(id int32) bool { return p.reported.Valid[id] })
}

func (p *patientOperator) Settle(most int, _ bool) (rows int, done bool, err error) {
	if len(p.queue) == 0 {
		p.queue = p.unreported()
	}
	if len(p.queue) > 0 && p.GiveUpEpoch() {
		p.queue = nil
	}
	ids := p.queue[:min(most, len(p.queue))]
	p.queue = p.queue[len(ids):]
	p.keys.Reset()
	p.failing.GatherKeys(p.keys.Columns, ids)
	p.keys.Rows = len(ids)
	for row, id := range ids {
		if err := p.SetAside(p.keys, row, errors.New(string(p.reasons.Bytes(id)))); err != nil {
			return row, false, err
		}
		p.failing.Touch(id)
		p.reported.Ints[id], p.reported.Valid[id] = 1, true
	}
	return len(ids), len(p.queue) == 0, nil
}

func (p *patientOperator) Index(func(*keyed.Table) []int32) { p.queue = nil }

func (p *patientOperator) Forget() { p.queue = nil }

func (p *patientOperator) Dues(*keyed.Table) func(int32) keyed.Dues {
	return func(id int32) keyed.Dues {
		if p.reported.Valid[id] {
			return op.FiresAt(keyed.Never)
		}
		return op.FiresAt(0)
	}
}
