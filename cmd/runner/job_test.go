package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

const ledgerPipeline = `name: %s
on_error: dead_letter
nodes:
  entries:
    source: {topic: %s, columns: {id: string, amount: int64}, partitioned_by: [id]}
  balances:
    from: entries
    aggregate:
      by: [id]
      values:
        total: sum(amount)
  out:
    from: balances
    sink: {topic: %s}
`

const accounts = 10

// job is a ledger of its own, on the test's cluster.
type job struct {
	t                               *testing.T
	cluster                         *kafkatest.Cluster
	pipeline, state, input, balance string
}

func newJob(t *testing.T) *job {
	cluster := kafkatest.New(t)
	j := &job{t: t, cluster: cluster, state: filepath.Join(t.TempDir(), "state"), input: cluster.Name("entries"), balance: cluster.Name("balances")}
	j.pipeline = writeFile(t, "pipeline.yaml", fmt.Sprintf(ledgerPipeline, cluster.Name("ledger"), j.input, j.balance))
	return j
}

func (j *job) brokers() string { return strings.Join(j.cluster.Brokers(), ",") }

// start runs a command, such as "state dump", on the job.
func (j *job) start(command string, args ...string) *process {
	j.t.Helper()
	return start(j.t, slices.Concat(strings.Fields(command), []string{j.pipeline, "--brokers", j.brokers(), "--state", j.state}, args)...)
}

func (j *job) loadFile(path string, args ...string) *process {
	j.t.Helper()
	return start(j.t, append([]string{"load", j.pipeline, "entries", path, "--brokers", j.brokers()}, args...)...)
}

// deposit loads that many entries of 1 into every account.
func (j *job) deposit(each int) {
	j.t.Helper()
	j.loadFile(writeFile(j.t, "entries.csv", deposits(each))).succeeds()
}

func deposits(each int) string {
	var csv strings.Builder
	csv.WriteString("id,amount\n")
	for i := range each * accounts {
		fmt.Fprintf(&csv, "account-%d,1\n", i%accounts)
	}
	return csv.String()
}

type balance struct {
	ID    string
	Total int
}

func everyAccountAt(total int) map[string]int {
	totals := map[string]int{}
	for i := range accounts {
		totals[fmt.Sprint("account-", i)] = total
	}
	return totals
}

// lastTotals reads JSON lines of balances.
func lastTotals(t *testing.T, lines string) map[string]int {
	t.Helper()
	totals := map[string]int{}
	for _, b := range parseLines[balance](t, lines) {
		totals[b.ID] = b.Total
	}
	return totals
}

func (j *job) published() map[string]int {
	j.t.Helper()
	var lines strings.Builder
	for _, record := range j.cluster.ReadCommitted(j.balance) {
		fmt.Fprintf(&lines, "%s\n", record.Value)
	}
	return lastTotals(j.t, lines.String())
}

func (j *job) dump(args ...string) map[string]int {
	j.t.Helper()
	return lastTotals(j.t, j.start("state dump", append([]string{"balances"}, args...)...).succeeds())
}
