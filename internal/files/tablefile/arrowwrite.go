package tablefile

import (
	"os"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/varve-stream/varve/columnar"
)

type arrowEncoder struct {
	to     *ipc.FileWriter
	stored columnar.Schema
}

func startArrow(file *os.File, schema columnar.Schema) (encoder, error) {
	to, err := ipc.NewFileWriter(file, ipc.WithSchema(recordOf(columnar.NewBatch(schema), schema).Schema()), ipc.WithZstd())
	return arrowEncoder{to, schema}, err
}

func (e arrowEncoder) write(rows *columnar.Batch) error { return e.to.Write(recordOf(rows, e.stored)) }

func (e arrowEncoder) finish() error { return e.to.Close() }

// recordOf gives times the file's units, where [columnar.Batch.Record] would go by these rows alone.
func recordOf(rows *columnar.Batch, stored columnar.Schema) arrow.Record {
	record := rows.Record()
	fields, arrays := record.Schema().Fields(), make([]arrow.Array, len(stored))
	for i, c := range rows.Columns {
		arrays[i] = array.MakeFromData(inUnits(record.Column(i).Data(), c, stored[i].Type))
		fields[i].Type = arrays[i].DataType()
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, record.NumRows())
}

func inUnits(data arrow.ArrayData, c *columnar.Column, stored columnar.Type) arrow.ArrayData {
	kind, buffers := data.DataType(), data.Buffers()
	children := make([]arrow.ArrayData, len(c.Children))
	var fields []arrow.Field
	for i, child := range c.Children {
		children[i] = inUnits(data.Children()[i], child, stored.Fields[i].Type)
		fields = append(fields, arrow.Field{Name: stored.Fields[i].Name, Type: children[i].DataType(), Nullable: true})
	}
	switch {
	case stored.IsMap():
		pair := children[0].Children()
		kind = arrow.MapOf(pair[0].DataType(), pair[1].DataType())
		children[0] = array.NewData(kind.(*arrow.MapType).Elem(), children[0].Len(), children[0].Buffers(), pair, 0, 0)
	case stored.Kind == columnar.List:
		kind = arrow.ListOfField(fields[0])
	case stored.Kind == columnar.Struct:
		kind = arrow.StructOf(fields...)
	case stored.Unit == time.Microsecond:
		counts := make([]int64, c.Len())
		for row := range counts {
			counts[row] = c.Time(row).UnixMicro()
		}
		kind, buffers = arrow.FixedWidthTypes.Timestamp_us, []*memory.Buffer{buffers[0], memory.NewBufferBytes(arrow.GetBytes(counts))}
	}
	return array.NewData(kind, data.Len(), buffers, children, data.NullN(), 0)
}
