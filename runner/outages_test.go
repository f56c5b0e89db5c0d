package runner_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/tools/devbroker"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

func TestCutAndRestoreOutlastABrokerThatIsDown(t *testing.T) {
	commands := map[string]func(*world, *runner.GroupRunner) error{
		"cut":     func(w *world, r *runner.GroupRunner) error { _, err := r.Cut(w.ctx()); return err },
		"restore": func(w *world, r *runner.GroupRunner) error { _, err := r.RestoreToEpoch(w.ctx(), 1); return err },
	}
	for name, command := range commands {
		for _, from := range []kmsg.Key{kmsg.ListOffsets, kmsg.OffsetFetch, kmsg.DescribeGroups} {
			t.Run(name+" from "+from.Name(), func(t *testing.T) {
				w := ranWorld(t, 1)
				r := w.rig()
				r.network.Once(from.Int16(), faults.BeforeRequest, r.network.Cut)
				// The outage lasts until the command has given an attempt up.
				logger := r.logger.WithOptions(zap.Hooks(func(entry zapcore.Entry) error {
					if entry.Message == "waiting for the brokers" {
						r.network.Heal()
					}
					return nil
				}))
				require.NoError(t, command(w, w.runner(func(c *runner.Config) {
					c.Logger, c.KafkaOptions = logger, []kgo.Opt{r.network.Option(), kgo.RequestRetries(1)}
				})))
				require.NotEmpty(t, r.logged("waiting for the brokers"))
				w.requireExact()
			})
		}
	}
}

func TestAnIdleMemberKeepsItsTransactionalIDInUse(t *testing.T) {
	w := newWorld(t, 1)
	r := w.rig()
	idle := w.runner(func(c *runner.Config) { c.Logger, c.KafkaOptions = r.logger, []kgo.Opt{r.network.Option()} })
	job.Of(idle).KeepAlive = time.Millisecond
	// A job without input makes fewer transactions than these for any other reason.
	const transactions = 10
	enough := make(chan struct{})
	for range transactions - 1 {
		r.network.Once(kmsg.EndTxn.Int16(), faults.BeforeReply, func() {})
	}
	r.network.Once(kmsg.EndTxn.Int16(), faults.BeforeReply, func() { close(enough) })
	ctx, stop := context.WithCancel(w.Context())
	var running errgroup.Group
	running.Go(func() error { return idle.Run(ctx) })
	defer func() { stop(); require.NoError(t, running.Wait()) }()
	w.awaitClosed("an idle member's transactions", enough)
	w.awaitOutput(w.send(3, 2))
	w.requireExact()
	r.requireOneSession()
}

func TestTheNextOwnerNoticesALogThatLostInputAndGrewAgain(t *testing.T) {
	w := newWorld(t, 1)
	broker, err := devbroker.Start(devbroker.Config{})
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	require.NoError(t, broker.Cluster().CreateTopic(w.in, 1, nil))
	w.config.Brokers = []string{broker.Addr()}
	producer := w.kafka.Client(kgo.SeedBrokers(broker.Addr()))
	for range 2 {
		require.NoError(t, producer.ProduceSync(w.ctx(), w.recordAt(0, time.Now()), w.recordAt(0, time.Now())).FirstErr())
		w.runToEnd()
	}
	// The broker says that its records from offset 3 are a later leader's.
	broker.Cluster().ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Cluster().KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: w.in, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 3}}}}
		return response, nil, true
	})
	w.requireRefused("records from offset 3 are now others")
	_, err = w.runner().RestoreToEpoch(w.ctx(), 2)
	require.ErrorContains(t, err, "truncated or replaced")
	require.ErrorContains(t, w.sibling("fork").forkFrom(w, 2), "truncated or replaced")
	w.requireRescaleRefused(runner.RescaleOptions{Epoch: new(int64(2))}, "truncated or replaced")
	w.restore(1)
	require.Equal(t, counts{0: 2}, w.state("count", statestore.LiveEpoch))
}
