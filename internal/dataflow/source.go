package dataflow

import (
	"errors"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/columnar/jsoncodec"
)

// Source reads topics. Without columns it does not look inside the records.
type Source struct {
	Topics        []string
	Columns       columnar.Schema
	PartitionedBy []string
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
	out := edge{columns: s.Columns, hidden: metadataSchema, topics: sortedUnion(s.Topics), original: true}
	out.fields(s.PartitionedBy, report.at("partitioned_by"))
	out.placedBy = sortedUnion(s.PartitionedBy)
	return out
}

func (*Source) needs(*node, names) names { return nil }

func (s *Source) open(at *site) (operator, error) {
	op := &sourceOperator{site: at, out: newRows(at.carried)}
	op.decoded = slices.IndexFunc(at.carried, func(f columnar.Field) bool { return s.Columns.Index(f.Name) < 0 })
	if op.decoded < 0 {
		op.decoded = len(at.carried)
	}
	if len(s.Columns) > 0 {
		op.decoder = jsoncodec.NewDecoder(at.carried[:op.decoded])
	}
	return op, nil
}

type sourceOperator struct {
	*site
	decoder *jsoncodec.Decoder
	decoded int // the decoder fills this many columns; metadata follows
	out     *rows
}

func (*sourceOperator) push(int, *rows) error { return errors.New("a source has no input") }

// read turns the partition's current records into a batch.
func (s *sourceOperator) read() error {
	p, out := s.partition, s.out
	out.Truncate(0)
	out.origin = out.origin[:0]
	for i := range p.records {
		switch r := &p.records[i]; {
		case s.decoder == nil:
			out.Rows++
		case r.Value == nil:
			p.output.counts.Tombstones++
			continue
		default:
			if cause := s.decoder.Decode(r.Value, &out.Batch); cause != nil {
				if err := s.rejectRecord(r, cause); err != nil {
					return err
				}
				continue
			}
		}
		out.origin = append(out.origin, int32(i))
	}
	for i := s.decoded; i < len(out.Columns); i++ {
		p.fillMetadata(out.Schema[i].Name, out.Columns[i], out.origin)
	}
	return s.emit(out)
}
