package exchange

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Config ties an exchange to its partition.
type Config struct {
	Topic string
	// Targets counts the topic's partitions, and Partitions the job's. Receives says that the topic has this one.
	Targets, Partitions int32
	Receives            bool
	// FanIn shapes the tree that news takes.
	FanIn    int32
	Timeline int64
	MaxBytes int
	// Speaks says that the receivers wait for what News gives.
	Speaks bool
	// News sets what the partition has to say of itself.
	News func(*Sender)
	// Ended returns the epoch of which no more rows will be pushed, or NoEpoch.
	Ended func() int64
	Send  func(record.Out)
}

// New is for a partition that has sent and heard nothing.
func New(r *Repartition, at *op.Context, config Config) *Exchange {
	x := &Exchange{
		node: at, Config: config, toAll: r.ToAll, Stage: Stage{Node: at.Name, Layout: r.Spell(at.Carried)}.Unused(),
		key: op.NewProjection(at.InputSchema(), r.key), carry: at.Carry(at.InputSchema()),
		targets: make([]target, max(1, config.Targets)), arrived: op.NewBatch(at.Carried), codec: NewCodec(),
	}
	for i := range x.targets {
		x.targets[i].rows = op.NewBatch(at.Carried)
	}
	if at.Out.IsTable() {
		x.latest = op.NewLatest(at.Carried, at.Out.UpdateKey)
	}
	if config.Receives && x.isTree() {
		x.Senders = []Sender{Unheard}
		x.Senders[0].Of = config.Partitions
	} else if config.Receives {
		x.Senders = x.eachUnheard()
	}
	return x
}

func (x *Exchange) eachUnheard() []Sender {
	return slices.Repeat([]Sender{Unheard}, int(max(1, x.Partitions)))
}

// Exchange is both ends of a repartition in one partition: it sends what is
// pushed to it, and emits what it receives.
type Exchange struct {
	Stage
	Config
	node       *op.Context
	toAll      bool
	key, carry *op.Projection
	targets    []target
	scratch    []byte
	codec      *Codec
	// framed and newsBody are scratch space.
	framed, newsBody []byte
	// parks says that rows go to Parked, and wantsSingly that some sum here is near its limit.
	parks, wantsSingly bool
	// told is the news last sent by this ownership.
	told *Sender
	// hasReport says that one has come since the last commit.
	hasReport bool
	// overheard stands in for Senders in a partition that the topic lacks.
	overheard []Sender
	arrived   *op.Batch
	// latest is nil unless it carries a table.
	latest *op.Latest
}

type target struct {
	rows   *op.Batch
	chosen []int32
}

// Push buffers each row for its key's partition.
func (x *Exchange) Push(_ int, in *op.Batch) error {
	key, carried := x.key.Of(in).Columns, x.carry.Of(in)
	if ends := in.Column(op.SpanSchema[1].Name); ends != nil {
		x.NoteWindow(slices.Max(ends.Ints))
	}
	for row := range in.Rows {
		if x.toAll {
			for i := range x.targets {
				x.targets[i].chosen = append(x.targets[i].chosen, int32(row))
			}
			continue
		}
		x.scratch = keyed.AppendKey(x.scratch[:0], key, row)
		t := &x.targets[PartitionOf(x.scratch, len(x.targets))]
		t.chosen = append(t.chosen, int32(row))
	}
	for i := range x.targets {
		t := &x.targets[i]
		if len(t.chosen) == 0 {
			continue
		}
		if t.rows.Tombstones != in.Tombstones || t.rows.Rows >= 4*op.BatchRows || op.ColumnBytes(t.rows.Columns) >= 1<<20 {
			if err := x.sendBuffered(i); err != nil {
				return err
			}
		}
		t.rows.AppendRows(&carried.Batch, t.chosen)
		for i := 0; x.latest != nil && i < len(t.chosen); i++ {
			t.rows.Deleted = append(t.rows.Deleted, in.IsDeleted(int(t.chosen[i])))
		}
		t.rows.Places = x.node.AppendPlaces(t.rows.Places, in, t.chosen)
		t.rows.Tombstones, t.chosen = in.Tombstones, t.chosen[:0]
	}
	return nil
}

func (x *Exchange) sendBuffered(to int) error {
	buffered := x.targets[to].rows
	if buffered.Rows == 0 {
		return nil
	}
	x.Unsettled = unmarked
	err := x.sendRows(to, buffered)
	buffered.Reset()
	return err
}

// sendRows halves a batch until its parts fit the topic, or are single rows.
func (x *Exchange) sendRows(to int, batch *op.Batch) error {
	body, err := x.codec.Encode(batch)
	kind := rowsMessage + flag(batch.Tombstones, 1)
	if x.latest != nil {
		kind = updatesMessage
	}
	switch {
	case err != nil:
		return fmt.Errorf("node %q: encoding rows for topic %q: %w", x.Node, x.Topic, err)
	case x.parks:
		x.Parked = append(x.Parked, Parked{to, slices.Clone(body)})
	case batch.Rows > 1 && messageOverhead+len(body) > x.MaxBytes:
		return batch.InHalves(func(half *op.Batch) error { return x.sendRows(to, half) })
	default:
		x.send(to, kind, body)
	}
	return nil
}

// send cuts up what is too large for the topic, so that no row is refused for that.
func (x *Exchange) send(to int, kind byte, body []byte) {
	for m := range (message{x.Timeline, x.node.Partition, kind, body}).pieces(x.MaxBytes) {
		x.framed = m.appendTo(x.framed[:0])
		x.Send(record.Out{Topic: x.Topic, Partition: int32(to), Value: x.framed})
	}
}

func (x *Exchange) sendToAll(kind byte, body []byte) {
	for to := range x.targets {
		x.send(to, kind, body)
	}
}

func (x *Exchange) sendAllBuffered() error {
	for to := range x.targets {
		if err := x.sendBuffered(to); err != nil {
			return err
		}
	}
	return nil
}

// news is what this partition has to say of itself, apart from markers.
func (x *Exchange) news() Sender {
	news := Unheard
	x.News(&news)
	news.Loaded, news.Singly = news.Loaded && !x.parks, x.Singly
	if x.parks {
		news.Time, news.Idle = min(news.Time, x.Told), false
	}
	return news
}

// HasNews reports that there are rows or a watermark to send.
func (x *Exchange) HasNews() bool {
	return x.isUntold() || x.mustGoSingly() || x.mayUnpark() || slices.ContainsFunc(x.targets, func(t target) bool { return t.rows.Rows > 0 })
}

func (x *Exchange) isUntold() bool {
	if x.isTree() {
		return x.told == nil || *x.told != x.gathered()
	}
	return (x.Speaks || x.Singly) && (x.told == nil || *x.told != x.news())
}

// Flush sends the rows, and after them what vouches for them: the watermark,
// and an epoch's marker once nothing more of that epoch can come.
func (x *Exchange) Flush() error {
	if err := x.sendAllBuffered(); err != nil {
		return err
	}
	x.settleSingly()
	epoch, marker := x.Ended(), NoEpoch
	if x.Marked < epoch && !x.parks {
		marker, x.Marked = epoch, epoch
		if x.Unsettled == unmarked {
			x.Unsettled = epoch + 1
		}
	}
	news := x.news()
	x.Told = max(x.Told, news.Time)
	if x.isTree() {
		x.relay()
	} else if marker != NoEpoch || x.isUntold() {
		x.told = new(news)
		news.Marker, news.Reach = marker, x.Reach
		x.newsBody = appendNews(x.newsBody[:0], news)
		x.sendToAll(markMessage, x.newsBody)
	}
	return nil
}

// IsHome implements op.Shuffle.
func (x *Exchange) IsHome(key []byte) bool {
	return PartitionOf(key, len(x.targets)) == int(x.node.Partition)
}

// NoteWindow implements op.Shuffle.
func (x *Exchange) NoteWindow(end int64) { x.Reach = max(x.Reach, end) }

// Promised implements op.Shuffle.
func (x *Exchange) Promised() int64 { return x.Told }
