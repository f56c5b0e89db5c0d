package main

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

type listedEpoch struct {
	Epoch    int64
	Complete bool
	Offsets  map[string]map[string]int
}

func (j *job) epochs() []listedEpoch {
	j.t.Helper()
	return parseLines[[]listedEpoch](j.t, j.start("epochs", "--json").succeeds())[0]
}

func TestCutRestoreAndResetOfAStoppedJob(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit(3)
	require.Equal(t, "[]\n", j.start("epochs", "--json").succeeds())
	require.Empty(t, j.start("run", "--stop-at-end").succeeds())
	j.deposit(2)
	cut := strings.TrimSpace(j.start("cut").succeeds())
	require.Equal(t, everyAccountAt(3), j.dump(), "the stand-in reads no input")
	j.start("run", "--stop-at-end").succeeds()
	require.Equal(t, everyAccountAt(5), j.published())

	epochs := j.epochs()
	require.Len(t, epochs, 3)
	require.Equal(t, cut, fmt.Sprint(epochs[1].Epoch))
	require.True(t, epochs[1].Complete)
	require.Len(t, epochs[1].Offsets[j.input], 4)
	require.Regexp(t, `(?m)^`+cut+` +complete .*=30$`, j.start("epochs").succeeds())
	offline := start(t, "state", "dump", j.pipeline, "balances", "--epoch", cut, "--state", j.state, "--brokers", closedAddress(t))
	require.Equal(t, everyAccountAt(3), lastTotals(t, offline.succeeds()))

	require.Contains(t, j.start("restore", "--epoch", "latest").succeeds(), "no input is read again")
	j.start("restore", "--epoch", "99").fails(1, "no epoch 99")
	said := j.start("restore", "--epoch", cut).succeeds()
	require.Contains(t, said, "sent again to "+j.balance)
	for partition, from := range epochs[1].Offsets[j.input] {
		if end := epochs[2].Offsets[j.input][partition]; end > from {
			require.Regexp(t, fmt.Sprintf(`(?m) %s +%d to %d$`, partition, from, end-1), said)
		}
	}
	require.Equal(t, everyAccountAt(3), j.dump())

	j.start("reset").fails(2, "--yes")
	require.Len(t, j.epochs(), 3)
	j.start("reset", "--yes").succeeds()
	require.Empty(t, j.epochs())
	j.start("run", "--stop-at-end").succeeds()
	require.Equal(t, everyAccountAt(5), j.dump())
}

func TestOnlyRunAppliesRetention(t *testing.T) {
	t.Parallel()
	const beyondTheDefault = 102
	j := newJob(t)
	j.loadFile(writeFile(t, "entries.csv", deposits(1)), "--partitions", "1").succeeds()
	member := j.start("run", "--keep-epochs", "10000", "--barrier-interval", "1ms", "--commit-interval", "1ms")
	kafkatest.Eventually(t, "many epochs", func() bool { return strings.Count(member.stderr.String(), "epoch complete") >= beyondTheDefault })
	member.signal(syscall.SIGTERM).succeeds()
	oldest := j.epochs()[0]
	j.start("cut").succeeds()
	j.start("restore", "--epoch", "latest").succeeds()
	require.Equal(t, oldest, j.epochs()[0])

	j.start("run", "--keep-epochs", "2", "--barrier-interval", "100ms")
	kafkatest.Eventually(t, "retention", func() bool { return len(j.epochs()) <= 3 })
}

func TestLeasesAreListedAndBroken(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.start("leases").fails(1, "holds no state")
	j.deposit(1)
	j.start("run", "--stop-at-end").succeeds()
	store, err := statestore.NewFileColumnarStateStore(j.state, statestore.Retention{})
	require.NoError(t, err)
	epoch := j.epochs()[0].Epoch
	lease, err := store.Retain(t.Context(), epoch)
	require.NoError(t, err)
	defer lease.Close()

	leases := parseLines[[]runner.Lease](t, j.start("leases", "--json").succeeds())[0]
	require.Len(t, leases, 1)
	require.Equal(t, epoch, leases[0].Epoch)
	require.Contains(t, j.start("leases").succeeds(), leases[0].ID)
	j.start("leases", "--break", "mistyped").fails(1, "no lease")
	j.start("leases", "--break", leases[0].ID).succeeds()
	require.Equal(t, "[]\n", j.start("leases", "--json").succeeds())
}

func TestSIGTERMSavesAndLeaves(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit(4)
	member := j.start("run", "--log-format", "json", "--barrier-interval", "0")
	kafkatest.Eventually(t, "the totals", func() bool { return maps.Equal(j.published(), everyAccountAt(4)) })
	_, err := strconv.Atoi(strings.TrimSpace(j.start("cut").succeeds()))
	require.NoError(t, err)
	j.start("reset", "--yes").fails(1, "stop every member")

	require.Empty(t, member.signal(syscall.SIGTERM).succeeds())
	require.NotEmpty(t, parseLines[map[string]any](t, member.stderr.String()))
	store, err := statestore.NewFileColumnarStateStore(j.state, statestore.Retention{})
	require.NoError(t, err)
	saved, err := store.Load(t.Context(), 0, statestore.LiveEpoch)
	require.NoError(t, err)
	require.NotEmpty(t, saved)
	// Reset refuses a group that still has a member.
	j.start("reset", "--yes").succeeds()
}

func TestTotalsAreExactAfterKillInMidStream(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.deposit(0)
	rounds := 0
	feed := func() {
		var records []*kgo.Record
		for id := range everyAccountAt(0) {
			records = append(records, &kgo.Record{Topic: j.input, Key: []byte(id), Value: fmt.Appendf(nil, `{"id":%q,"amount":1}`, id)})
		}
		j.cluster.Produce(records...)
		rounds++
	}
	for range 2 {
		member, goal := j.start("run", "--session-timeout", "2s", "--commit-interval", "10ms"), rounds+5
		kafkatest.Eventually(t, "commits while input arrives", func() bool {
			feed()
			return j.published()["account-0"] >= goal
		})
		feed()
		member.signal(os.Kill).exits(-1)
		feed()
	}
	j.start("run", "--session-timeout", "2s", "--stop-at-end").succeeds()
	require.Equal(t, everyAccountAt(rounds), j.dump())
	// A killed member's open transaction hides later output until it times out.
	kafkatest.Eventually(t, "exact output", func() bool { return maps.Equal(j.published(), everyAccountAt(rounds)) })
}

func TestRunWithoutAStore(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.state = "none"
	j.deposit(2)
	j.start("run", "--stop-at-end").fails(2, "--allow-state-loss")
	j.start("run", "--stop-at-end", "--allow-state-loss").succeeds()
	require.Equal(t, everyAccountAt(2), j.published())
	require.NoDirExists(t, "none")
}

func TestBrokerKeepsItsDataAcrossRestarts(t *testing.T) {
	t.Parallel()
	pipeline, data := localPipeline(t), t.TempDir()
	startBroker := func() (*process, string) {
		broker := start(t, "broker", "--listen", "127.0.0.1:0", "--data", data)
		broker.await(&broker.stdout, "\n")
		return broker, strings.TrimSpace(broker.stdout.String())
	}
	broker, address := startBroker()
	start(t, "load", pipeline, "entries", writeFile(t, "entries.csv", deposits(2)), "--brokers", address).succeeds()
	broker.signal(os.Interrupt).succeeds()

	_, address = startBroker()
	fromEnvironment := call{env: []string{"VARVE_BROKERS=" + address, "VARVE_STATE=" + t.TempDir(), "VARVE_STOP_AT_END=true"}}
	fromEnvironment.start(t, "run", pipeline, "--brokers", address).succeeds()
	require.Equal(t, everyAccountAt(2), lastTotals(t, fromEnvironment.start(t, "state", "dump", pipeline, "balances").succeeds()))
}
