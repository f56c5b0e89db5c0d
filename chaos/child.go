package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statecache"
)

// reporter writes a child's events.
type reporter struct{ mu sync.Mutex }

func (r *reporter) report(e event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(e) // fails only if the harness is gone, which stdin shows too
}

// OnNewClient implements kgo.HookNewClient.
func (r *reporter) OnNewClient(client *kgo.Client) {
	if id, ok := client.OptValues(kgo.TransactionalID)[0].(string); ok && id != "" {
		r.report(event{TransactionalID: id})
	}
}

func runChild(ctx context.Context, encoded string) error {
	var role role
	if err := json.Unmarshal([]byte(encoded), &role); err != nil {
		return fmt.Errorf("reading %s: %w", roleVariable, err)
	}
	logger, err := zap.NewDevelopment(zap.AddStacktrace(zap.FatalLevel), zap.WithCaller(false))
	if err != nil {
		return err
	}
	events := &reporter{}
	injector := &injector{events: events, logger: logger, begun: make(chan struct{}), releases: map[int64]func(){}}
	bucket, err := role.Site.openBucket(ctx, &injector.disk)
	if err != nil {
		return err
	}
	injector.wrap(faults.NewBucket(bucket))
	var cache runner.StateCache
	if role.Site.StateMemory > 0 {
		opened, err := statecache.Open(filepath.Join(role.Site.Dir, "cache"), role.Site.StateMemory)
		if err != nil {
			return err
		}
		defer opened.Close()
		cache = opened
	}
	job, err := role.Site.newRunner(storeIn(injector.bucket), runner.Config{
		StateCache: cache, Logger: logger, KafkaOptions: []kgo.Opt{injector.network.Option(), kgo.WithHooks(events), kgo.WithCompressor(injector)},
		OnEpoch: func(epoch runner.Epoch) { events.report(event{Epoch: &epoch}) },
	})
	if err != nil {
		return err
	}
	go func() {
		for orders := json.NewDecoder(os.Stdin); ; {
			var o order
			if err := orders.Decode(&o); err != nil {
				logger.Fatal("the harness is gone", zap.Error(err))
			}
			injector.obey(o)
		}
	}()
	if role.Call != nil {
		<-injector.begun
		return role.Call.make(ctx, job, events)
	}
	go func() {
		for sleep(ctx, 100*time.Millisecond) == nil {
			events.report(event{Status: new(job.Status(ctx))})
		}
	}()
	return job.Run(ctx)
}

func (c call) make(ctx context.Context, job *runner.GroupRunner, events *reporter) (err error) {
	var e event
	switch {
	case c.Restore != nil:
		e.Restored = new(runner.Restored)
		*e.Restored, err = job.RestoreToEpoch(ctx, *c.Restore)
	case c.Rescale > 0:
		done, err := job.Rescale(ctx, runner.RescaleOptions{Partitions: c.Rescale})
		if err == nil && done.Timeline > 0 {
			events.report(event{Restored: &done.Restored})
		}
		return err
	case c.CutAt != nil:
		e.Epoch = new(runner.Epoch)
		*e.Epoch, err = job.CutAt(ctx, c.CutAt)
	default:
		e.Epoch = new(runner.Epoch)
		*e.Epoch, err = job.Cut(ctx)
	}
	if err == nil {
		events.report(e)
	}
	return err
}
