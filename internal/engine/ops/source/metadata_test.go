package source

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Stored rows are ordered by these bytes. A change needs a new format version and a migration.
func TestTheOrderOfRowsKeepsItsBytes(t *testing.T) {
	at := &op.Context{Origins: &op.Origins{Topic: "in", Partition: 3, Records: []record.In{{Offset: 258}}}}
	order := columnar.NewColumn(op.BytesType)
	(&sourceOperator{Context: at, orderTimes: []int64{-2}}).fillOrder(order, []int32{0})
	require.Equal(t, "7ffffffffffffffe"+"696e00"+"00000003"+"8000000000000102", hex.EncodeToString(order.Bytes(0)))
}
