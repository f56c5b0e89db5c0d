package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckSaysWhichNodesGiveTablesAndWhichKeepTheirInput(t *testing.T) {
	pipeline := writeFile(t, "pipeline.yaml", `
name: job
nodes:
  shops: {source: {topic: shops, columns: {shop: int64, town: string}, changes: upsert, primary_key: [shop]}}
  sales: {source: {topic: sales, columns: {shop: int64, amount: int64}}}
  visits: {source: {topic: visits, columns: {shop: int64, guest: string}}}
  sums: {from: sales, aggregate: {by: [shop], values: {total: sum(amount)}}}
  large: {from: sums, filter: total > 10}
  placed: {from: [large, shops], join: {by: [shop]}}
  pairs: {from: [sales, visits], join: {by: [shop]}}
  out: {from: placed, sink: {topic: out}}
  pairs-out: {from: pairs, sink: {topic: pairs}}`)
	type described struct {
		Nodes []struct {
			Name       string
			TableKey   []string `json:"table_key"`
			KeepsInput bool     `json:"keeps_input"`
		}
	}
	var keepers []string
	keys := map[string][]string{}
	for _, n := range parseLines[described](t, start(t, "check", pipeline, "--json").succeeds())[0].Nodes {
		if n.KeepsInput {
			keepers = append(keepers, n.Name)
		}
		if n.TableKey != nil {
			keys[n.Name] = n.TableKey
		}
	}
	require.ElementsMatch(t, []string{"shops", "placed", "pairs", "out"}, keepers)
	require.Equal(t, map[string][]string{"shops": {"shop"}, "sums": {"shop"}, "large": {"shop"}, "placed": {"shop"}}, keys)
	require.Regexp(t, `gives a table +by shop\n +keeps +its input for ever`, start(t, "check", pipeline).succeeds())
}
