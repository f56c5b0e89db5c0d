package runner_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
)

const (
	// briefSession lets the group notice a death in seconds.
	briefSession = 2 * time.Second
	// startingAgain is what a member logs when its session has ended.
	startingAgain = "starting again from the last commit"
)

// rig is one member's own way to the brokers and the shared store, and its log.
// Its faults are all on the client's side, so they work on any broker.
type rig struct {
	w       *world
	network faults.Network
	bucket  *faults.Bucket
	logger  *zap.Logger
	logs    *observer.ObservedLogs
	dead    chan struct{}
	// die leaves the member unable to reach anything, which to all others is its death.
	die func()
}

func (w *world) rig() *rig { return w.rigOn(dirbucket.OS{}) }

func (w *world) rigOn(disk dirbucket.FS) *rig {
	core, logs := observer.New(zap.InfoLevel)
	r := &rig{
		w: w, bucket: faults.NewBucket(dirbucket.NewOn(disk, w.dir)), dead: make(chan struct{}),
		logger: zap.New(zapcore.NewTee(core, w.config.Logger.Core())), logs: logs,
	}
	r.die = sync.OnceFunc(func() {
		r.network.Cut()
		r.bucket.Before(func(context.Context, faults.Op, string) error { return errDead })
		close(r.dead)
	})
	return r
}

var errDead = errors.New("the process is dead")

func (r *rig) start(changes ...func(*runner.Config)) *member {
	return r.w.start(func(c *runner.Config) {
		c.Store, c.Logger = segstore.FacadeOf(segstore.New(r.bucket, segstore.Options{})), r.logger
		c.KafkaOptions = []kgo.Opt{r.network.Option()}
		for _, change := range changes {
			change(c)
		}
	})
}

// onSegmentWrite returns a hook that leaves all else alone.
func onSegmentWrite(do func(context.Context) error) faults.Hook {
	return func(ctx context.Context, op faults.Op, name string) error {
		if op == faults.Put && strings.Contains(name, "/segments/") && !strings.HasSuffix(name, ".merged") {
			return do(ctx)
		}
		return nil
	}
}

func (r *rig) logged(message string) []observer.LoggedEntry {
	return r.logs.FilterMessage(message).All()
}

func (r *rig) awaitLogged(message string, times int) []observer.LoggedEntry {
	kafkatest.Eventually(r.w, fmt.Sprintf("%q in the log %d times", message, times), func() bool { return len(r.logged(message)) >= times })
	return r.logged(message)
}

func (r *rig) requireOneSession() { require.Empty(r.w, r.logged(startingAgain)) }

func (w *world) awaitClosed(what string, event <-chan struct{}) {
	select {
	case <-event:
	case <-w.ctx().Done():
		w.Fatal("waited in vain for " + what)
	}
}

// awaitIdle waits until the job's only member knows that it has committed all
// the input, so that a fault armed now meets the next commit and not the last.
func (m *member) awaitIdle() {
	var sent int64
	for _, n := range m.w.sent {
		sent += n
	}
	kafkatest.Eventually(m.w, "the member has committed everything", func() bool {
		left := sent
		for _, p := range m.Status(m.w.Context()).Partitions {
			left -= p.Offsets[m.w.in]
		}
		return left == 0
	})
}

// awaitStableGroup waits until a rebalance has ended with that many members.
func (w *world) awaitStableGroup(members int) {
	admin := w.kafka.Admin()
	kafkatest.Eventually(w, "the rebalance ends", func() bool {
		groups, err := admin.DescribeGroups(w.Context(), w.name)
		return err == nil && groups[w.name].State == "Stable" && len(groups[w.name].Members) == members
	})
}
