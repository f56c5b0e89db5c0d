package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLaterInputMendsARowThatHasStoppedTheJob(t *testing.T) {
	t.Parallel()
	j := newShop(t).edited("SELECT count(*) AS sales FROM sales GROUP BY customer", "SELECT 100 / count(*) AS share FROM sales")
	j = j.edited("from: minutes, sink: {", "from: sizes, sink: {changes: debezium, ")
	for range 2 {
		j.start("run", "--stop-at-end").fails(1, "division by zero")
	}
	j.sell(0, "ann", 1, 2)
	j.start("run", "--stop-at-end").succeeds()
	require.JSONEq(t, `{"share":50}`, j.start("state dump", "sizes").succeeds())
}
