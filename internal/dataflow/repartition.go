package dataflow

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// KeyGroups is the number of groups that keys hash into. A partition holds a
// range of them. Both the number and the hash are part of the stored format.
const KeyGroups = 1 << 15

func partitionOf(key []byte, partitions int) int {
	return int(xxh3.Hash(key)%KeyGroups) * partitions / KeyGroups
}

// Repartition sends each row to its key's partition, through a topic of the job's own.
type Repartition struct {
	By []string

	side  string // tells a node's two apart
	toAll bool   // every partition gets every row
	topic string
	key   columnar.Schema
}

func (*Repartition) kind() string { return "repartition" }

func (r *Repartition) describe(inputs []edge, report reporter) edge {
	out := inputs[0]
	if out.updateKey != nil {
		report.errorf("its input is a stream of updates, which only a sink, filter, derive or select can take: repartition before the aggregate")
	}
	// Sorted, so that a key's home does not depend on the order in which its columns are listed.
	r.key = out.fields(slices.Sorted(slices.Values(r.By)), report.at("by"))
	out.topics, out.placedBy, out.original = []string{repartitioned}, sortedUnion(r.By), false
	return out
}

func (r *Repartition) needs(_ *node, wanted names) names { return wanted.with(r.By...) }

// layout spells what the topic's rows hold and how they are placed.
func (r *Repartition) layout(n *node) string {
	return fmt.Sprintf("(%s) by (%s)", heldSchema(n.carried), heldSchema(r.key))
}

func (r *Repartition) open(at *site) (operator, error) {
	env := at.partition.env
	x := &exchange{
		site: at, topic: r.topic, toAll: r.toAll, Stage: Stage{Node: at.Name, Layout: r.layout(at.node)}.Unused(),
		key: newView(at.inputSchema(), r.key), carry: newView(at.inputSchema(), at.carried),
		targets: make([]target, max(1, env.Counts[r.topic])), arrived: newRows(at.carried), codec: newRowsCodec(),
	}
	for i := range x.targets {
		x.targets[i].rows = newRows(at.carried)
	}
	if env.has(r.topic) {
		x.Senders = slices.Repeat([]Sender{unheard}, int(max(1, env.Partitions)))
	}
	return x, nil
}

// exchange is both ends of a repartition in one partition: it sends what is
// pushed to it, and emits what it receives.
type exchange struct {
	*site
	Stage
	topic      string
	toAll      bool
	key, carry *view
	targets    []target
	scratch    []byte
	codec      *rowsCodec
	// framed and newsBody are scratch space.
	framed, newsBody []byte
	// parks says that rows go to Parked, and wantsSingly that some sum here is near its limit.
	parks, wantsSingly bool
	// told is the news last sent by this ownership.
	told *Sender
	// overheard stands in for Senders in a partition that the topic lacks.
	overheard []Sender
	arrived   *rows
}

type target struct {
	rows   *rows
	chosen []int32
}

func (x *exchange) push(_ int, in *rows) error {
	key, carried := x.key.of(in).Columns, x.carry.of(in)
	if ends := in.Column(spanSchema[1].Name); ends != nil {
		x.Reach = max(x.Reach, slices.Max(ends.Ints))
	}
	for row := range in.Rows {
		if x.toAll {
			for i := range x.targets {
				x.targets[i].chosen = append(x.targets[i].chosen, int32(row))
			}
			continue
		}
		x.scratch = keyed.AppendKey(x.scratch[:0], key, row)
		t := &x.targets[partitionOf(x.scratch, len(x.targets))]
		t.chosen = append(t.chosen, int32(row))
	}
	for i := range x.targets {
		t := &x.targets[i]
		if len(t.chosen) == 0 {
			continue
		}
		if t.rows.tombstones != in.tombstones || t.rows.Rows >= 4*batchRows || columnBytes(t.rows.Columns) >= 1<<20 {
			if err := x.sendBuffered(i); err != nil {
				return err
			}
		}
		t.rows.AppendRows(&carried.Batch, t.chosen)
		t.rows.places = x.partition.appendPlaces(t.rows.places, in, t.chosen)
		t.rows.tombstones, t.chosen = in.tombstones, t.chosen[:0]
	}
	return nil
}

func (x *exchange) sendBuffered(to int) error {
	buffered := x.targets[to].rows
	if buffered.Rows == 0 {
		return nil
	}
	x.Unsettled = unmarked
	err := x.sendRows(to, buffered)
	buffered.reset()
	return err
}

// sendRows halves a batch until its parts fit the topic, or are single rows.
func (x *exchange) sendRows(to int, batch *rows) error {
	body, err := x.codec.encode(batch)
	kind := rowsMessage + flag(batch.tombstones, 1)
	switch {
	case err != nil:
		return fmt.Errorf("node %q: encoding rows for topic %q: %w", x.Name, x.topic, err)
	case x.parks:
		x.Parked = append(x.Parked, Parked{to, slices.Clone(body)})
	case batch.Rows > 1 && messageOverhead+len(body) > x.partition.env.Limits[x.topic].Bytes():
		return batch.inHalves(func(half *rows) error { return x.sendRows(to, half) })
	default:
		x.send(to, kind, body)
	}
	return nil
}

// send cuts up what is too large for the topic, so that no row is refused for that.
func (x *exchange) send(to int, kind byte, body []byte) {
	env := &x.partition.env
	for m := range (message{env.Timeline, env.Partition, kind, body}).pieces(env.Limits[x.topic].Bytes()) {
		x.framed = m.appendTo(x.framed[:0])
		x.partition.output.add(record.Out{Topic: x.topic, Partition: int32(to), Value: x.framed})
	}
}

func (x *exchange) sendAllBuffered() error {
	for to := range x.targets {
		if err := x.sendBuffered(to); err != nil {
			return err
		}
	}
	return nil
}

// news is what this partition has to say of itself, apart from markers.
func (x *exchange) news() Sender {
	news := unheard
	if x.feedsTime {
		news.mark = x.inputMark()
	}
	if x == x.partition.newsOfDues {
		news.Due = x.partition.nextDue()
	}
	news.Loaded, news.Singly = x.loadsFirst && x.previous[0].isLoaded() && !x.parks, x.Singly
	if x.parks {
		news.Time, news.Idle = min(news.Time, x.Told), false
	}
	return news
}

// hasNews reports that there are rows or a watermark to send.
func (x *exchange) hasNews() bool {
	return (x.feedsTime || x.loadsFirst || x.Singly) && (x.told == nil || *x.told != x.news()) || x.mustGoSingly() || x.mayUnpark() ||
		slices.ContainsFunc(x.targets, func(t target) bool { return t.rows.Rows > 0 })
}

// flush sends the rows, and after them what vouches for them: the watermark,
// and an epoch's marker once nothing more of that epoch can come.
func (x *exchange) flush() error {
	if err := x.sendAllBuffered(); err != nil {
		return err
	}
	x.settleSingly()
	epoch, marker := x.partition.sealing.Epoch, NoEpoch
	if x.previous[0].aligned && x.Marked < epoch && !x.parks {
		marker, x.Marked = epoch, epoch
		if x.Unsettled == unmarked {
			x.Unsettled = epoch + 1
		}
	} else if !x.hasNews() {
		return nil
	}
	news := x.news()
	x.told, x.Told = new(news), max(x.Told, news.Time)
	news.Marker, news.Reach = marker, x.Reach
	x.newsBody = appendNews(x.newsBody[:0], news)
	for to := range x.targets {
		x.send(to, markMessage, x.newsBody)
	}
	return nil
}
