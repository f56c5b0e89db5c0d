package pipebench

import (
	"context"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/tools/load"
)

// maxBufferedBytes of output make a partition commit early, as in a member.
const maxBufferedBytes = 32 << 20

// feed is one topic's records, and how far a pass has read them.
type feed struct {
	input              int
	batches            []load.Batch
	rows, read, offset int64
}

// behind orders feeds by the part that is read, so that files of one period keep step. A smaller one starts first.
func behind(a, b *feed) int {
	if lead := a.read*b.rows - b.read*a.rows; lead != 0 {
		return int(lead)
	}
	return int(a.rows - b.rows)
}

// pass takes all the input through one partition that starts with no state.
type pass struct {
	*bench
	flow *exec.Partition
	// inFlight are the records of repartitions that are yet to be received.
	inFlight []record.Out
	firstBad string
}

func (b *bench) runPass(ctx context.Context) (p *pass, err error) {
	p = &pass{bench: b}
	p.flow, err = exec.Open(b.plan, exec.Environment{
		Partitions: 1, Now: func() time.Time { return b.now }, Retrying: b.Retrying, Stopwatch: new(exec.Stopwatch),
	})
	if err != nil {
		return nil, err
	}
	if _, err := p.flow.Observe(ctx, b.now, nil); err != nil {
		return nil, err
	}
	p.flow.PauseStopwatch()
	if err := p.readAll(ctx); err != nil {
		return nil, err
	}
	// The drain is an epoch of its own, so that the state is seen before it closes the windows.
	if err := p.commit(ctx, exec.Sealing{Epoch: 1}); err != nil {
		return nil, err
	}
	return p, p.commit(ctx, exec.Sealing{Epoch: 2, Drain: true})
}

func (p *pass) readAll(ctx context.Context) error {
	var unread []*feed
	for _, f := range p.feeds {
		unread = append(unread, &f)
	}
	for uncommitted := int64(0); ctx.Err() == nil; {
		if unread = slices.DeleteFunc(unread, func(f *feed) bool { return len(f.batches) == 0 }); len(unread) == 0 {
			return nil
		}
		if uncommitted >= p.CommitEvery || p.flow.BufferedBytes() >= maxBufferedBytes {
			if err := p.commit(ctx, exec.Sealing{Epoch: exchange.NoEpoch}); err != nil {
				return err
			}
			uncommitted = 0
		}
		next := slices.MinFunc(unread, behind)
		uncommitted += next.batches[0].Rows
		if err := p.readBatch(ctx, next); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (p *pass) readBatch(ctx context.Context, f *feed) error {
	p.records = p.records[:0]
	for r := range f.batches[0].Records.All() {
		p.records = append(p.records, record.In{Key: r.Key, Value: r.Value, Offset: f.offset, TimestampMs: p.now.UnixMilli()})
		f.offset++
	}
	f.read, f.batches = f.read+f.batches[0].Rows, f.batches[1:]
	defer p.flow.PauseStopwatch()
	return p.flow.Process(ctx, f.input, p.records)
}

// commit seals, and receives what that sent through repartitions. It goes on until an epoch has passed every stage.
func (p *pass) commit(ctx context.Context, sealing exec.Sealing) error {
	for ctx.Err() == nil {
		sealed, err := p.flow.Seal(ctx, sealing)
		if err != nil {
			return err
		}
		p.keep(&sealed)
		for ; len(p.inFlight) > 0 && p.flow.BufferedBytes() < maxBufferedBytes; p.inFlight = p.inFlight[1:] {
			r := p.inFlight[0]
			_, err := p.flow.Receive(ctx, r.Topic, []record.In{{Value: r.Value}}, exchange.NoEpoch)
			p.flow.PauseStopwatch()
			if err != nil {
				return err
			}
		}
		if len(p.inFlight) == 0 && (sealed.Aligned || sealing.Epoch == exchange.NoEpoch) {
			return nil
		}
	}
	return context.Cause(ctx)
}

// keep takes what the pass needs of a commit, and hands its memory back as a member does.
func (p *pass) keep(sealed *exec.Sealed) {
	if p.firstBad == "" && sealed.FirstBad != nil {
		p.firstBad = sealed.FirstBad.Error()
	}
	for r := range sealed.Output.All() {
		if slices.Contains(p.plan.Repartitions, r.Topic) {
			p.inFlight = append(p.inFlight, record.Out{Topic: r.Topic, Value: slices.Clone(r.Value)})
		}
	}
	sealed.Output.Recycle()
	sealed.RecycleState()
}
