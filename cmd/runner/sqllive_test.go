package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

const shopPipeline = `name: %s
nodes:
  sales:
    source: {topic: %s, columns: {customer: string, cents: int64, at: timestamp}, event_time: at}
  minutes:
    sql: |
      SELECT window_start, customer, count(*) AS sales FROM tumble(sales, INTERVAL '1 minute') GROUP BY window_start, customer
  spend:
    sql: |
      SELECT customer AS who, sum(cents) / 100 AS euros FROM sales GROUP BY customer HAVING count(*) > 1
  sizes:
    sql: SELECT count(*) AS sales FROM sales GROUP BY customer
  out: {from: minutes, sink: {topic: %s}}
`

func newShop(t *testing.T) *job {
	j := newJob(t)
	j.pipeline = writeFile(t, "pipeline.yaml", fmt.Sprintf(shopPipeline, j.cluster.Name("shop"), j.input, j.balance))
	j.cluster.CreateTopic(j.input, 4)
	return j
}

// sell sends a sale of one euro at each of some seconds.
func (j *job) sell(partition int32, customer string, seconds ...int) {
	var sales []string
	for _, second := range seconds {
		at := time.Date(2024, 5, 1, 12, 0, second, 0, time.UTC)
		sales = append(sales, fmt.Sprintf(`{"customer":%q,"cents":100,"at":%q}`, customer, at.Format(time.RFC3339)))
	}
	j.cluster.ProduceTo(j.input, partition, sales...)
}

// Two partitions stay empty, rows are out of order, one key is hot, and nothing is drained.
func TestAQueryRunsLiveUnderDefaultsThroughRestartsAndARestore(t *testing.T) {
	t.Parallel()
	j := newShop(t)
	var hot []int
	for second := range 600 {
		hot = append(hot, second/10^1) // each pair of seconds is swapped
	}
	j.sell(0, "hot", append(hot, 65, 70, 75)...)
	j.sell(1, "ann", 58, 61, 55, 70, 75)
	j.sell(1, "bob", 75)
	member := j.start("run", "--http", "0")
	member.await(&member.stderr, "answering HTTP")
	url := loopbackURL.FindString(member.stderr.String())
	var closed []string
	kafkatest.Eventually(t, "the first minute closes", func() bool {
		closed = nil
		if status, _ := fetch(t, url+"/readyz", ""); status == http.StatusOK {
			for _, record := range j.cluster.ReadCommitted(j.balance) {
				closed = append(closed, string(record.Value))
			}
		}
		return len(closed) >= 2
	})
	require.ElementsMatch(t, []string{
		`{"window_start":"2024-05-01T12:00:00Z","customer":"hot","sales":600}`, `{"window_start":"2024-05-01T12:00:00Z","customer":"ann","sales":2}`,
	}, closed)
	for path, want := range map[string]string{
		"/v1/state/spend?key=hot":                             `"rows":[{"who":"hot","euros":6`,
		"/v1/state/spend?key=bob":                             "no such key",
		"/v1/state/spend:aggregate":                           "no state that its author lets",
		"/v1/state/minutes?key=ann&from=2024-05-01T12:01:00Z": `"rows":[{"window_start":"2024-05-01T12:01:00Z","customer":"ann","sales":3}]`,
		"/v1/state/sizes?key=bob":                             "select them, or read all its rows",
		"/v1/state/sizes":                                     `{"sales":603}`,
		"/v1/routes":                                          `"spend":{"key":[{"name":"who"`,
		"/metrics":                                            `watermark_delay_seconds{`,
	} {
		_, body := fetch(t, url+path, "")
		require.Contains(t, body, want)
	}
	_, metrics := fetch(t, url+"/metrics", "")
	require.NotRegexp(t, `(minutes|spend):`, metrics)
	_, status := fetch(t, url+"/v1/status", "")
	require.NotRegexp(t, `(minutes|spend):`, regexp.MustCompile(`"steps":\[[^]]*]`).ReplaceAllString(status, ""), "steps are not listed as nodes")
	good := strings.TrimSpace(j.start("cut").succeeds())
	require.Regexp(t, `Furthest behind in event time is .*, at 2024`, j.start("status").succeeds(), "an empty partition holds nothing back")
	member.signal(syscall.SIGKILL).exits(-1)

	const spend = "SELECT who, euros::int FROM spend ORDER BY euros DESC"
	j.edited("count(*) > 1", "count(*) > 2").start("run").fails(1, `node "spend"`, "> 1", "> 2", "drop_state: [spend]")
	j = j.edited("SELECT customer AS who, sum(cents) / 100 AS euros", "select SUM( cents )/100 euros, -- in all\n        customer who")
	j.sell(2, "bob", 76, 77)
	j.start("run", "--stop-at-end").succeeds()
	require.Equal(t, "who,euros\nhot,603\nann,5\nbob,3\n", j.start("sql", spend, "--csv").succeeds())
	touched := fmt.Sprintf(`SELECT who FROM spend EXCEPT SELECT who FROM "spend@%s"`, good)
	require.Equal(t, "who\nbob\n", j.start("sql", touched).succeeds())
	require.Contains(t, j.start("state diff", "spend", "--from", good).succeeds(), `{"change":"added","before":null,"after":{"euros":3`)

	j.start("restore", "--epoch", good).succeeds()
	require.Equal(t, "who,euros\nhot,603\nann,5\n", j.start("sql", spend, "--csv").succeeds())
	j.start("run", "--stop-at-end").succeeds()
	require.Equal(t, "who,euros\nhot,603\nann,5\nbob,3\n", j.start("sql", spend, "--csv").succeeds())
	j.start("verify").succeeds()
}

func TestAQueryIsExportedImportedRenamedHiddenAndDropped(t *testing.T) {
	t.Parallel()
	j := newShop(t)
	j.sell(0, "ann", 1, 2)
	j.sell(1, "bob", 3)
	j.start("run", "--stop-at-end").succeeds()
	dir := filepath.Join(t.TempDir(), "export")
	require.NotContains(t, j.start("state export", dir, "--format", "csv").succeeds(), "spend:")
	exported, err := os.ReadFile(filepath.Join(dir, "spend.csv"))
	require.NoError(t, err)
	require.Regexp(t, `^who,euros,__partition\nann,2,\d\n$`, string(exported))

	j = j.edited(j.cluster.Name("shop"), j.cluster.Name("copy"))
	j.state = filepath.Join(t.TempDir(), "state")
	j.start("state import", dir).succeeds()
	j = j.edited("  spend:\n", "  totals:\n    renamed_from: spend\n")
	j.sell(1, "bob", 4)
	j.start("run", "--stop-at-end").succeeds()
	require.JSONEq(t, `{"who":"bob","euros":2}`, j.start("state get", "totals", "bob").succeeds())

	hidden := j.edited("renamed_from: spend", "private: true")
	hidden.start("sql", "SELECT * FROM totals").fails(2, "line 1, column 15", "minutes")
	require.JSONEq(t, `{"who":"bob","euros":2}`, hidden.start("state get", "totals", "bob").succeeds())

	fresh := j.edited("  totals:\n    renamed_from: spend", "  anew:")
	fresh.start("run").fails(1, "drop_state: [totals]")
	fresh = fresh.edited("nodes:", "drop_state: [totals]\nnodes:")
	fresh.start("run", "--stop-at-end").succeeds()
	require.Equal(t, "count\n0\n", fresh.start("sql", "SELECT count(*) FROM anew").succeeds())
}

func TestStatusDoesNotWaitForTheTimeOfATableThatIsLookedUp(t *testing.T) {
	t.Parallel()
	j := newShop(t)
	names := j.cluster.Name("names")
	j.cluster.CreateTopic(names, 1)
	j.cluster.ProduceTo(names, 0, `{"customer":"ann"}`)
	j = j.edited("nodes:", "nodes:\n  names: {source: {topic: "+names+", columns: {customer: string}}}", "minute')", "minute') JOIN lookup(names) USING (customer)")
	j.sell(0, "ann", 1)
	j.start("run", "--stop-at-end").succeeds()
	status := j.start("status", "--json").succeeds()
	require.Contains(t, status, `"event_times":{"`+j.input)
	require.NotRegexp(t, `"event_times":{[^}]*`+names, status)
}
