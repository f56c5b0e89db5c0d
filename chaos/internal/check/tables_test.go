package check_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/chaos/internal/check"
)

func TestTablesMustStandRightAndNeverShowHalfATransfer(t *testing.T) {
	in := func(topic string, offset int64, key, value string) check.Record {
		return check.Record{Topic: topic, Offset: offset, Key: []byte(key), Value: []byte(value)}
	}
	model, err := check.NewTables(check.TablesTopics{Customers: "c", Orders: "o", Transfers: "t", Revenue: "r", Balance: "b"}, []check.Record{
		in("c", 0, "1", `{"country":7}`), in("t", 0, "1", `{"amount":9}`),
		in("o", 0, "1", `{"after":{"customer":1,"amount":5}}`), in("o", 1, "2", `{"after":{"customer":1,"amount":6}}`), in("o", 2, "2", `{"op":"d"}`),
	})
	require.NoError(t, err)
	timelines := []check.Timeline{{Reached: check.Cut{"c": {0: 1}, "o": {0: 3}, "t": {0: 1}}}}
	revenue, balance := in("r", 0, "7", `{"country":7,"count":1,"sum":5,"max":5}`), in("b", 1, "", `{"moved":9,"total":0}`)
	require.NoError(t, model.CheckOutput([]check.Record{revenue, balance}, timelines))
	require.ErrorContains(t, model.CheckOutput([]check.Record{revenue, in("b", 0, "", `{"moved":9,"total":9}`), balance}, timelines), "half done")
	require.ErrorContains(t, model.CheckOutput([]check.Record{in("r", 0, "7", `{"country":7,"count":2,"sum":11,"max":6}`), balance}, timelines), "the revenue in the end")
}
