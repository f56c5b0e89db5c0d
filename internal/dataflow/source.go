package dataflow

import (
	"errors"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/columnar/jsoncodec"
	"github.com/varve-stream/varve/internal/record"
)

// Source reads topics. Without columns it does not look inside the records.
type Source struct {
	Topics        []string
	Columns       columnar.Schema
	PartitionedBy []string
	EventTime     EventTime

	// tableKey are the columns that a tombstone's key spells, when the source feeds a table.
	tableKey []string
}

func (*Source) kind() string { return "source" }

func (s *Source) describe(_ []edge, report reporter) edge {
	if len(s.Topics) == 0 {
		report.errorf("a source needs a topic, as in topic: sales")
	}
	for _, topic := range s.Topics {
		checkTopicName(topic, report.at("topic"))
	}
	for _, f := range s.Columns {
		checkColumnName(f.Name, report.at("columns", f.Name))
	}
	out := edge{
		columns: s.Columns, hidden: slices.Concat(metadataSchema, timeSchema), topics: sortedUnion(s.Topics),
		original: true, mayBeOvertaken: s.EventTime.IdleAfter > 0,
	}
	out.fields(s.PartitionedBy, report.at("partitioned_by"))
	out.placedBy = sortedUnion(s.PartitionedBy)
	s.EventTime.check(edge{columns: s.Columns, hidden: metadataSchema}, report.at("event_time"))
	return out
}

func (*Source) needs(*node, names) names { return nil }

func (s *Source) open(at *site) (operator, error) {
	op := &sourceOperator{site: at, eventTime: s.EventTime, tableKey: s.tableKey, recorded: columnar.NewColumn(timestampType)}
	reads := names{}.with(at.carried.Names()...)
	if at.feedsTime || len(reads.of(timeSchema)) > 0 {
		reads = reads.with(timeColumn, watermarkColumn, s.EventTime.Column)
		op.clocks = map[string]*inputClock{}
		for _, topic := range at.out.topics {
			if at.partition.env.has(topic) {
				op.clocks[topic] = &inputClock{InputClock: InputClock{Newest: never, SeenAt: at.partition.now()}, lead: newLead()}
			}
		}
	}
	decoded := reads.of(s.Columns)
	op.decoded, op.batch = len(decoded), newRows(slices.Concat(decoded, reads.of(at.out.hidden)))
	op.carry = newView(op.batch.Schema, at.carried)
	if len(s.Columns) > 0 {
		op.decoder = jsoncodec.NewDecoder(decoded)
	}
	return op, nil
}

type sourceOperator struct {
	*site
	decoder  *jsoncodec.Decoder
	decoded  int // the decoder fills this many columns; hidden ones follow
	batch    *rows
	carry    *view
	tableKey []string

	eventTime EventTime
	clocks    map[string]*inputClock // by topic; nil when no node uses time
	// waiters are the nodes after it that wait for event time.
	waiters    []*site
	recorded   *columnar.Column
	orderTimes []int64
}

func (*sourceOperator) push(int, *rows) error { return errors.New("a source has no input") }

// read turns the partition's current records into a batch, or, when it feeds a
// table, into one for each run of rows and of tombstones.
func (s *sourceOperator) read() error {
	p, out := s.partition, s.batch
	for i := range p.records {
		r := &p.records[i]
		isTombstone := r.Value == nil && s.decoder != nil
		if isTombstone {
			if p.output.counts.Tombstones++; !s.feedsTable {
				continue
			}
		}
		if isTombstone != out.tombstones {
			if err := s.send(); err != nil {
				return err
			}
			out.tombstones = isTombstone
		}
		if cause := s.decode(r); cause == nil {
			out.origin = append(out.origin, int32(i))
		} else if err := s.setAside(s.aboutRecord(r), cause); err != nil {
			return err
		}
	}
	return s.send()
}

func (s *sourceOperator) decode(r *record.In) error {
	switch {
	case s.decoder == nil:
		s.batch.Rows++
		return nil
	case r.Value == nil:
		row, err := rowFromKey(r.Key, s.tableKey)
		if err != nil {
			return err
		}
		return s.decoder.Decode(row, &s.batch.Batch)
	default:
		return s.decoder.Decode(r.Value, &s.batch.Batch)
	}
}

func (s *sourceOperator) send() error {
	out := s.batch
	if out.Rows == 0 {
		return nil
	}
	for i := s.decoded; i < len(out.Columns); i++ {
		switch name := out.Schema[i].Name; name {
		case timeColumn:
			s.stamp(out, out.Columns[i], out.Column(watermarkColumn))
		case orderColumn:
			s.fillOrder(out.Columns[i], out.origin)
		default:
			s.partition.fillMetadata(name, out.Columns[i], out.origin)
		}
	}
	err := s.emit(s.carry.of(out))
	out.Truncate(0)
	out.origin = out.origin[:0]
	return err
}
