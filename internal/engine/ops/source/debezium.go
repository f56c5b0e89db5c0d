package source

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

var errTruncate = errors.New("the table was truncated")

func (o *recordsOperator) addEvent(r *record.In) error {
	event := o.event
	event.Truncate(0)
	if err := o.values.Read(o.Ctx(), o.Topic, r, event); err != nil {
		return err
	}
	if event.Rows != 1 {
		return errors.New("the record is an array, and not one of Debezium's events")
	}
	old := o.keyIn(event.Columns[beforeAt])
	hasOld := firstNull(old, 0) < 0
	switch operation := event.Columns[opAt].Bytes(0); string(operation) {
	case "c", "r":
		return o.addAfter(r)
	case "u":
		if err := o.addAfter(r); err != nil {
			return err
		}
		if row := o.batch.Rows - 1; hasOld && !keyed.SameRow(old, 0, o.key, row) {
			o.flags.Ints[row] = arrives
			o.addKeyOnly(old, removes)
		}
	case "d":
		if hasOld {
			o.addKeyOnly(old, removes)
		} else if err := o.removeByKafkaKey(r); err != nil {
			return fmt.Errorf("the delete has no key in before, and %w", err)
		}
	case "t":
		return errTruncate
	case "m": // a message in the database's log, about no row
	case "":
		return leavesRow{errors.New("the record has no op, as Debezium's events do: for plain rows or flattened events, use changes: upsert")}
	default:
		return leavesRow{fmt.Errorf("its op is %.20q, and Debezium's are c, r, u, d, t and m", operation)}
	}
	return nil
}

func (o *recordsOperator) addAfter(r *record.In) error {
	out, after := o.batch, o.event.Columns[afterAt]
	if after.IsNull(0) {
		return errors.New("the change has no row in after")
	}
	for i, column := range o.decoded {
		column.AppendRange(after.Children[i], 0, 1)
	}
	row := out.Rows
	out.Rows++
	if err := o.noteUnread(after.Children, row); err != nil {
		return err
	}
	if err := o.endRow(r, row, replaces); err != nil {
		return err
	}
	o.example = out.Rows
	return nil
}

// keyIn returns the fields of before or after that are the primary key, with nil for one that it lacks.
func (o *recordsOperator) keyIn(image *columnar.Column) []*columnar.Column {
	return op.Pick(&columnar.Batch{Schema: image.Type.Fields, Columns: image.Children}, o.keyNames)
}

// truncate empties the table, or stops the job whatever its policy: to go on would keep rows that are gone.
func (o *recordsOperator) truncate(index int) error {
	if o.TopicPartitions > 1 || len(o.Out.Topics) > 1 {
		return fmt.Errorf("topic %s has a truncate at offset %d of partition %d, and nothing says which changes in the source's other partitions came before it. "+
			"It cannot be skipped: snapshot the table into a new topic, and read that under a new node name. A topic of one partition can take truncates",
			o.Topic, o.Records[index].Offset, o.Partition)
	}
	if err := o.send(); err != nil {
		return err
	}
	o.addKeyOnly(nil, truncates)
	o.batch.Origin = append(o.batch.Origin, int32(index))
	return o.send()
}
