package runner_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

// instance has a session that outlasts the test, so nothing here can be owed to a timeout.
func instance(id string) func(*runner.Config) {
	return func(c *runner.Config) { c.InstanceID, c.SessionTimeout = id, 4*time.Minute }
}

func (w *world) instances() map[string]kadm.DescribedGroupMember {
	groups, err := w.kafka.Admin().DescribeGroups(w.ctx(), w.name)
	require.NoError(w, err)
	members := map[string]kadm.DescribedGroupMember{}
	for _, m := range groups[w.name].Members {
		require.NotNil(w, m.InstanceID)
		members[*m.InstanceID] = m
	}
	return members
}

func TestAStaticMembersPartitionsWaitForIt(t *testing.T) {
	w := newWorld(t, 4)
	a, b := w.start(instance("a")), w.start(instance("b"))
	a.awaitOwning(2)
	b.awaitOwning(2)
	w.awaitOutput(w.send(20, 2))
	before := w.instances()
	b.stop()
	require.Len(t, w.instances(), 2)
	w.send(20, 1)
	b = w.start(instance("b"))
	w.awaitOutput(w.sent)
	require.Equal(t, before["b"].Assigned, w.instances()["b"].Assigned)
	a.stop()
	b.stop()
	w.requireExact()
}

func TestARestartFencesTheInstancesOpenTransaction(t *testing.T) {
	w := newWorld(t, 1)
	w.send(3, 1)
	w.runToEnd(instance("a"))
	crashed := w.kafka.Client(kgo.TransactionalID(w.name+"-instance:a"), kgo.TransactionTimeout(10*time.Minute))
	require.NoError(t, crashed.BeginTransaction())
	require.NoError(t, crashed.ProduceSync(w.ctx(), &kgo.Record{Topic: w.name + "-barriers", Key: []byte("k"), Value: []byte("half done")}).FirstErr())
	w.send(3, 1)
	w.runToEnd(instance("a"))
	w.requireExact()
}

func TestOfTwoMembersWithOneInstanceIDOneExits(t *testing.T) {
	w := newWorld(t, 2)
	first := w.start(instance("a"))
	w.awaitOutput(w.send(10, 1))
	w.send(10, 50)
	second := w.start(instance("a"))
	exited := make(chan error, 2)
	go func() { exited <- first.wait() }()
	go func() { exited <- second.wait() }()
	require.ErrorContains(t, <-exited, "an instance id of its own")
	w.awaitOutput(w.send(10, 1))
	first.cancel()
	second.cancel()
	require.NoError(t, <-exited)
	w.requireExact()
}

func TestAReturningInstanceIsGivenANewInput(t *testing.T) {
	w := newWorld(t, 1)
	copyInput := func(in topology.Stream) { in.Sink("out", topology.Sink{Topic: w.out}) }
	w.define(copyInput)
	w.start(instance("a")).awaitOwning(1)
	b := w.start(instance("b"))
	kafkatest.Eventually(t, "both to join", func() bool { return len(w.instances()) == 2 })
	b.stop()
	// Only b, which does not lead the group, knows of the wider input and can be given its second partition.
	wider := w.kafka.Name("wider")
	w.kafka.CreateTopic(wider, 2)
	w.define(copyInput, func(b *topology.Builder) {
		b.Source("wider", topology.Source{Topics: []string{wider}, Columns: "id: int64"}).Sink("wider-out", topology.Sink{Topic: w.out})
	})
	w.start(instance("b")).awaitOwning(1)
}

func TestAStandInIsNeverStatic(t *testing.T) {
	w := newWorld(t, 1)
	w.send(3, 1)
	w.runToEnd()
	_, err := w.runner(instance("a")).Cut(w.ctx())
	require.NoError(t, err)
	require.Empty(t, w.instances())
}

func TestAnInstanceIDMustBeLegal(t *testing.T) {
	w := newWorld(t, 1)
	w.config.InstanceID = "pod 1"
	_, err := runner.NewGroupRunner(w.job, w.config)
	require.ErrorContains(t, err, `unlike "pod 1"`)
}

func TestTheStartAppliesOnlyToInputNeverRead(t *testing.T) {
	first := time.Now().Add(-time.Hour)
	for name, test := range map[string]struct {
		start runner.Start
		want  counts
	}{
		"earliest":    {runner.Start{}, counts{10: 1, 11: 1, 12: 1}},
		"latest":      {runner.Latest(), counts{}},
		"a time":      {runner.AtTime(first.Add(time.Minute)), counts{11: 1, 12: 1}},
		"before 1970": {runner.AtTime(time.UnixMilli(-1)), counts{10: 1, 11: 1, 12: 1}},
		"the future":  {runner.AtTime(first.Add(48 * time.Hour)), counts{}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			for i := range 3 {
				w.kafka.Produce(&kgo.Record{Topic: w.in, Key: fmt.Append(nil, 10+i), Value: fmt.Appendf(nil, `{"id":%d}`, 10+i), Timestamp: first.Add(time.Duration(i) * time.Minute)})
			}
			w.config.StartAt, w.sent = test.start, test.want
			w.runToEnd()
			w.send(5, 2)
			w.runToEnd()
			w.requireExact()
		})
	}
}
