package avrocodec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/avro"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// connectTypes are the names that Kafka Connect's converters write as connect.name. Debezium's have no logical type beside them.
var connectTypes = map[annotation]logicalType{
	{kindInt, "org.apache.kafka.connect.data.Date"}:       {meansDate, 24 * time.Hour},
	{kindInt, "org.apache.kafka.connect.data.Time"}:       {meansTimeOfDay, time.Millisecond},
	{kindLong, "org.apache.kafka.connect.data.Timestamp"}: {meansTimestamp, time.Millisecond},
	{kindBytes, "org.apache.kafka.connect.data.Decimal"}:  {meaning: meansDecimal},
	{kindInt, "io.debezium.time.Date"}:                    {meansDate, 24 * time.Hour},
	{kindInt, "io.debezium.time.Time"}:                    {meansTimeOfDay, time.Millisecond},
	{kindLong, "io.debezium.time.MicroTime"}:              {meansTimeOfDay, time.Microsecond},
	{kindLong, "io.debezium.time.NanoTime"}:               {meansTimeOfDay, time.Nanosecond},
	{kindLong, "io.debezium.time.Timestamp"}:              {meansTimestamp, time.Millisecond},
	{kindLong, "io.debezium.time.MicroTimestamp"}:         {meansTimestamp, time.Microsecond},
	{kindLong, "io.debezium.time.NanoTimestamp"}:          {meansTimestamp, time.Nanosecond},
}

// connectTexts are the names of strings that spell a value of another kind.
var connectTexts = map[string]columnar.Kind{
	"io.debezium.time.ZonedTimestamp": columnar.Timestamp,
	"io.debezium.time.IsoTimestamp":   columnar.Timestamp,
	"io.debezium.time.IsoDate":        columnar.Date,
}

// variableScale is the scale of the column for decimals that each have their own.
const variableScale = 9

// nameByConnect gives a type with no logical type the meaning that Connect's name for it has.
func (n *node) nameByConnect(tree *avro.SchemaNode) {
	name, _ := tree.Props["connect.name"].(string)
	switch known := connectTypes[annotation{n.kind, name}]; {
	case n.kind == kindString:
		n.spells = connectTexts[name]
	case known.meaning == meansDecimal:
		parameters, _ := tree.Props["connect.parameters"].(map[string]any)
		if scale, err := strconv.ParseInt(fmt.Sprint(parameters["scale"]), 10, 32); err == nil {
			n.logicalType, n.precision, n.scale = known, columnar.MaxPrecision, int(scale)
		}
	case known.meaning != plain:
		n.logicalType, n.logical = known, name
	}
}

// isVariableDecimal reports whether a type is Debezium's record for a number with no declared scale.
func (n *node) isVariableDecimal() bool {
	return n.name == "io.debezium.data.VariableScaleDecimal" && len(n.fields) == 2 &&
		n.fields[0].typ.kind == kindInt && n.fields[1].typ.kind == kindBytes
}

func readVariableDecimal(r *cursor, c *columnar.Column) {
	scale := r.whole(kindInt)
	readDecimal(r, r.sized(), int(scale), c)
}

func writeVariableDecimal(dst []byte, c *columnar.Column, row int) ([]byte, error) {
	var room [16]byte
	binary.BigEndian.PutUint64(room[:], uint64(c.Decimals[row].HighBits()))
	binary.BigEndian.PutUint64(room[8:], c.Decimals[row].LowBits())
	return appendSized(binary.AppendVarint(dst, int64(c.Type.Scale)), cell.TrimSign(room[:])), nil
}

// readIsoDate drops the zone that Debezium puts after a date, which is always UTC.
func readIsoDate(r *cursor, c *columnar.Column) {
	r.check(cell.AppendRaw(bytes.TrimSuffix(r.sized(), []byte("Z")), c))
}

func writeIsoDate(dst []byte, c *columnar.Column, row int) ([]byte, error) {
	var room [24]byte
	return appendSized(dst, append(cell.Spell(room[:0], c, row), 'Z')), nil
}
