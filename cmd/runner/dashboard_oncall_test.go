//go:build peers

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/internal/tools/devbroker"
)

func TestDashboardWhenAKilledMemberIsStartedAgain(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.cluster.CreateTopic(j.input, 3)
	j.deposit(1)
	// The rebalance waits for the dead member for longer than the test runs.
	run := func(address string) *process { return j.start("run", "--http", address, "--session-timeout", "2m") }
	viewer, other, killed := run("0"), run("0"), run("0")
	page := openDashboard(t, viewer)
	page.shows("#members", `(1 partition Ready.*){3}`)
	page.shows("#state", `balances 10 `)
	page.lookUp("", `^10 rows`)

	killed.signal(syscall.SIGKILL)
	<-killed.exited
	again := run(strings.TrimPrefix(urlOf(killed), "http://"))
	page.shows("#pulse", `^Rebalancing$`)
	page.shows("#summary", `^Members ready 2 of 3 `)
	page.shows("#notice", `Nothing is known of partition \d\.$`)
	for _, member := range []*process{viewer, other, again} {
		require.Equal(t, 1, strings.Count(page.text("#members"), strings.TrimPrefix(urlOf(member), "http://")))
	}
	require.NotContains(t, page.text("body"), "--http")
	page.photograph("rebalance")

	answered := 0
	for i := range accounts {
		page.lookUp(fmt.Sprint("account-", i), `^1 row|no answer just now`)
		answered += strings.Count(page.text("#verdict"), "1 row")
	}
	require.Regexp(t, fmt.Sprintf(`balances ≥ %d `, answered), page.text("#state"), "every key of a healthy owner is answered")

	page.do(chromedp.Navigate(urlOf(viewer)))
	page.shows("#summary", `^Members ready 2 of 3 `)
}

func TestDashboardNamesAnOutage(t *testing.T) {
	t.Parallel()
	broker, err := devbroker.Start(devbroker.Config{})
	require.NoError(t, err)
	defer broker.Close()
	pipeline := writeFile(t, "pipeline.yaml", fmt.Sprintf(ledgerPipeline, "ledger", "entries", "balances"))
	start(t, "load", pipeline, "entries", writeFile(t, "entries.csv", deposits(1)), "--brokers", broker.Addr()).succeeds()
	page := openDashboard(t, start(t, "run", pipeline, "--brokers", broker.Addr(), "--state", t.TempDir(), "--http", "0", "--session-timeout", "2s"))
	page.shows("#state", `balances 10 `)

	broker.Close()
	kafkatest.Eventually(t, "the outage is named", func() bool {
		require.NotRegexp(t, `Empty|No state`, page.text("#summary, #state"))
		return page.text("#pulse") == "Kafka is unreachable"
	})
	page.shows("#summary", `^Members ready Unknown .* Lag, in records Unknown State (Unknown|≥)`)
	page.shows("#members", `In trouble out of touch with Kafka`)
	page.shows("#epochs p", `not known|stale`)
	require.NotContains(t, page.text("#epochs"), "No epochs yet")
	page.photograph("outage")
}

func TestDashboardShowsPinsUndoneEpochsAndTheLatestLetters(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.cluster.CreateTopic(j.input, 1)
	j.deposit(1)
	j.start("run", "--stop-at-end").succeeds()
	start(t, "pin", j.pipeline, "before-v2", "--state", j.state).succeeds()
	j.deposit(1)
	j.start("run", "--stop-at-end").succeeds()
	j.start("restore", "--epoch", "before-v2").succeeds()
	var flood []*kgo.Record
	for i := range 50 {
		flood = append(flood, &kgo.Record{Topic: j.input, Key: fmt.Append(nil, "<i>", i), Value: []byte("no JSON")})
	}
	j.cluster.Produce(flood...)

	page := openDashboard(t, j.start("run", "--http", "0", "--barrier-interval", "0"))
	page.shows("#epochs tbody", `2 Undone by a restore .* 1 before-v2 Complete`)
	page.shows("#epoch option", `Epoch 2 · undone · .* Epoch 1 · before-v2 · `)
	page.choose("#epoch", "1")
	page.lookUp("account-0", `^1 row of balances at epoch 1\.$`)
	page.choose("#epoch", "2")
	page.lookUp("nobody", `^No such key.* which a restore has undone`)
	page.lookUp("account-0", `^1 row of balances at epoch 2, which a restore has undone`)

	page.shows("#letter-count", `^50 records .* the latest 20`)
	page.shows("#letters .key", `^Key <i>49 Key <i>48 .* Key <i>30$`)
	require.Equal(t, 1, evaluate[int](page, `document.querySelector("#epochs .pin").getClientRects().length`), "a pin is on one line")
	page.photograph("undone")
}

func TestDashboardKeepsManyAlikeNodesReadable(t *testing.T) {
	t.Parallel()
	const stem = "customer_payments_enriched_with_region_and_rate_"
	j := newJob(t)
	j.cluster.CreateTopic(j.input, 1)
	text := fmt.Sprintf("name: %s\nnodes:\n  entries: {source: {topic: %s, columns: {id: string, amount: int64}}}\n", j.cluster.Name("many"), j.input)
	for branch := range 4 {
		from := "entries"
		for step := range 4 {
			name := fmt.Sprintf("%sbranch_%d_step_%d", stem, branch, step)
			text += fmt.Sprintf("  %s: {from: %s, filter: amount > 0}\n", name, from)
			from = name
		}
		text += fmt.Sprintf("  %[1]squery_%[2]d: {sql: 'SELECT id, sum(amount) AS total FROM %[3]s WHERE amount < 9 GROUP BY id'}\n", stem, branch, from)
		text += fmt.Sprintf("  %[1]sout_%[2]d: {from: %[1]squery_%[2]d, sink: {topic: %[3]s}}\n", stem, branch, j.cluster.Name(fmt.Sprint("out", branch)))
	}
	j.pipeline = writeFile(t, "many.yaml", text)
	j.deposit(1)
	page := openDashboard(t, j.start("run", "--http", "0"))
	query := fmt.Sprintf(`[data-node="%squery_0"] `, stem)
	page.shows(query+".node > .figures", `in \S+/s · out \S+/s 10 keys`)
	require.Empty(t, page.text(".step"), "steps start folded")
	page.do(chromedp.Click(chromedp.CSS(query + "summary")))
	page.shows(query+".step", `aggregate\S* out \S+ 10 keys`)
	j.cluster.ProduceTo(j.input, 0, `{"id":"new","amount":1}`)
	page.shows(query+".step", `11 keys`)

	check := func(name string, width int) {
		require.Equal(t, width, evaluate[int](page, `document.documentElement.scrollWidth`))
		require.Equal(t, 25, evaluate[int](page, `new Set([...document.querySelectorAll("#graph .name")].map(e => e.innerText)).size`))
		require.Empty(t, evaluate[[]string](page, `[...document.querySelectorAll("#graph .name, #graph .figures span, #state td")]
			.filter(e => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1).map(e => e.innerText)`))
		page.photograph(name)
	}
	check("many", 1280)
	page.becomePhoneInTheDark()
	check("many-phone", 390)
}
