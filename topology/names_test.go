package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology"
)

func TestAColumnThatIsQuotedOrBareWhereItCannotBeGetsItsSpelling(t *testing.T) {
	type claim struct {
		Approved string  `json:"Approved?"`
		Amount   float64 `json:"Amount (USD)"`
		Kind     string  `json:"kind"`
	}
	const approved, amount = `$env["Approved?"]`, `$env["Amount (USD)"]`
	for value, fix := range map[string]string{
		`count() where "Approved?" == "Yes"`:       approved,
		`count() where "Approved?" in ["Yes"]`:     approved,
		`count() where lower('Approved?') == kind`: approved,
		`count() where Approved? == "Yes"`:         approved,
		`count() where "Approved?" == upper("y")`:  approved,
		"count(`Approved?`)":                       approved,
		`count(Approved?)`:                         approved,
		`sum("Amount (USD)")`:                      amount,
		`sum("Amount (USD)" * 1.5)`:                amount,
		`sum(Amount (USD))`:                        amount,
		`count_distinct("kind")`:                   "write kind for the column",

		`sum($env["Amount (USD)"]) where $env["Approved?"] == "Yes"`: "",
		`count() where kind == "kind" or kind in ["Approved?"]`:      "",
		`max(kind == "" ? "kind" : "Approved?")`:                     "",
	} {
		b := topology.NewBuilder("claims")
		topology.Read[claim](b, "in", topology.Source{Topics: []string{"in"}}).
			Aggregate("totals", topology.Aggregate{Values: []topology.Column{topology.As("n", value)}}).
			Sink("out", topology.Sink{Topic: "out"})
		if _, err := b.Build(); fix == "" {
			require.NoError(t, err, value)
		} else {
			require.ErrorContains(t, err, fix, value)
		}
	}
}
