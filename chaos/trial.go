package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/chaos/internal/check"
	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/testrig/apachekafka"
	"github.com/varve-stream/varve/runner"
)

// trial is one job's run on one store.
type trial struct {
	// ctx ends with the first failure, and takes every child with it.
	ctx        context.Context
	fail       context.CancelCauseFunc
	background sync.WaitGroup
	restarting sync.WaitGroup
	log        *log.Logger

	site     site
	workload workload
	cluster  *apachekafka.Cluster
	client   *kgo.Client
	admin    *kadm.Client
	auditor  *auditor
	load     *load
	fleet    fleet
	summary  summary
	spawned  atomic.Int64
	// rescaled counts the rescales so far, and oldestRestorable is the first epoch after the last. They change between faults.
	rescaled         int
	oldestRestorable int64

	// Faults that share one of these take turns. resizing guards size.
	killingBroker, breakingStore, resizing sync.Mutex
	size                                   int
}

func runTrial(ctx context.Context, o options, cluster *apachekafka.Cluster, s site) error {
	logFile, err := os.Create(filepath.Join(s.Dir, "faults.log"))
	if err != nil {
		return err
	}
	defer logFile.Close()
	t := &trial{site: s, workload: s.workload(), cluster: cluster, log: log.New(logFile, "", log.Ltime|log.Lmicroseconds)}
	t.client, err = kgo.NewClient(kgo.SeedBrokers(s.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(200*time.Millisecond))
	if err != nil {
		return err
	}
	defer t.client.Close()
	t.admin, t.summary.byKind = kadm.NewClient(t.client), map[string][]outcome{}
	t.fleet.claimed, t.fleet.spawn = map[*process]bool{}, func() (*process, error) { return t.spawn("member", nil) }
	t.ctx, t.fail = context.WithCancelCause(ctx)
	defer t.background.Wait()
	defer t.restarting.Wait()
	defer t.fail(nil)
	verdict, err := t.run(o)
	t.summary.print(os.Stdout)
	if err := cmp.Or(context.Cause(t.ctx), err); err != nil {
		return err
	}
	fmt.Printf("%s: %s\n", s.Job, verdict)
	return nil
}

func (t *trial) run(o options) (verdict string, err error) {
	finishTable, err := t.watchTable()
	if err != nil {
		return "", err
	}
	if err := t.begin(o.seed); err != nil {
		return "", err
	}
	inject := t.injectPlanned
	switch w := t.workload.(type) {
	case *firing:
		inject = func(o options) (int, error) { return w.killWhileFiring(t, o) }
	case *deploys:
		inject = func(o options) (int, error) { return w.deployAndRestore(t, o) }
	}
	began := time.Now()
	done, err := inject(o)
	if err != nil {
		return "", err
	}
	if err := t.checkSpilled(); err != nil {
		return "", err
	}
	took := time.Since(began).Round(time.Second)
	if err := t.drain(); err != nil {
		return "", err
	}
	if err := finishTable(); err != nil {
		return "", err
	}
	history, err := t.auditor.finish(t.ctx)
	if err != nil {
		return "", err
	}
	if d, ok := t.workload.(*deploys); ok {
		d.forgetWrongEpochs(&history)
	}
	model, err := t.workload.model(history.Input)
	if err != nil {
		return "", err
	}
	verdict = fmt.Sprintf("exact after %d faults in %v: %d records in, %d out, %d complete epochs",
		done, took, len(history.Input), len(history.Output), len(history.Snapshots))
	if err := check.Run(history, model); err != nil {
		return "", err
	}
	if f, ok := t.workload.(*firing); ok {
		inside, err := check.KillsInsideFirings(history.Output, f.kills)
		return fmt.Sprintf("%s, %d kills inside a firing", verdict, inside), err
	}
	return verdict, nil
}

// possible returns the kinds that the store allows.
func (t *trial) possible(kinds []kind) []kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return k.name == fullDisk && t.site.Store != fileStore })
}

// injectPlanned injects faults of every chosen kind, and returns their count.
func (t *trial) injectPlanned(o options) (done int, err error) {
	kinds := t.possible(o.kinds)
	if len(kinds) == 0 {
		return 0, fmt.Errorf("%s needs a directory: add -store %s", fullDisk, fileStore)
	}
	began := time.Now()
	for _, group := range plan(rand.New(rand.NewPCG(o.seed, 1)), kinds, o.faults) {
		if err := t.rescaleIfDue(o, done); err != nil {
			return done, err
		}
		names := t.injectTogether(group)
		if err := t.awaitProgress(); err != nil {
			return done, err
		}
		done += len(group)
		fmt.Printf("%s %4.0f s %4d/%d  %s\n", t.site.Job, time.Since(began).Seconds(), done, o.faults, strings.Join(names, ", "))
	}
	return done, t.rescaleIfDue(o, done)
}

// begin returns once the job is running and has an epoch to restore.
func (t *trial) begin(seed uint64) error {
	inputs, outputs := t.workload.topics()
	var outputConfigs map[string]*string
	if _, ok := t.workload.(*deploys); ok {
		outputConfigs = eagerCompaction
	}
	if err := errors.Join(t.createTopics(inputs, nil), t.createTopics(outputs, outputConfigs)); err != nil {
		return fmt.Errorf("creating the topics: %w", err)
	}
	bucket, err := t.site.openBucket(t.ctx, dirbucket.OS{})
	if err != nil {
		return err
	}
	t.auditor = &auditor{site: t.site, store: storeIn(bucket), history: check.History{Snapshots: map[int64]check.Snapshot{}}}
	if t.auditor.job, err = t.site.newRunner(t.auditor.store, runner.Config{Logger: zap.NewNop()}); err != nil {
		return err
	}
	t.background.Go(func() {
		for sleep(t.ctx, 500*time.Millisecond) == nil {
			if err := t.auditor.readNewEpochs(t.ctx); err != nil {
				t.fail(err)
			}
		}
	})
	t.load = t.startLoad(t.client, rand.New(rand.NewPCG(seed, 0)))
	for ; t.size < firstMembers; t.size++ {
		if _, err := t.fleet.add(); err != nil {
			return err
		}
	}
	if err := await(t.ctx, "the first epoch", func() bool { return len(t.auditor.epochs()) > 0 }); err != nil {
		return err
	}
	return t.awaitProgress()
}

func (t *trial) createTopics(names []string, configs map[string]*string) error {
	created, err := t.admin.CreateTopics(t.ctx, partitions, brokerCount, configs, names...)
	return errors.Join(err, created.Error())
}

func (t *trial) injectTogether(group []fault) (names []string) {
	var running sync.WaitGroup
	for _, f := range group {
		names = append(names, f.name)
		running.Go(func() {
			if sleep(t.ctx, f.delay) != nil {
				return
			}
			t.log.Printf("%s begins", f.name)
			began := time.Now()
			variant, err := f.inject(t, rand.New(rand.NewPCG(f.seed, 0)))
			if err != nil {
				t.fail(fmt.Errorf("during %s: %w", f.name, err))
				return
			}
			t.log.Printf("%s ends %s", f.name, variant)
			t.summary.add(f.name, outcome{variant, time.Since(began)})
		})
	}
	running.Wait()
	return names
}

// awaitProgress waits until every partition has committed input that has yet to be sent.
func (t *trial) awaitProgress() error {
	target := t.load.beyond(1)
	t.log.Print("waiting for progress")
	return await(t.ctx, "every member to work and every partition to commit new input", func() bool { return t.fleet.hasCommitted(target) })
}

// drain ends the load, lets the job read all of it, and stops the members.
func (t *trial) drain() error {
	ends, err := t.load.finish(t.ctx)
	if err != nil {
		return err
	}
	// A cut waits behind any restore that a killed caller has left.
	cutAtEnd := func(ctx context.Context) error {
		epoch, err := t.auditor.job.Cut(ctx)
		if err != nil {
			return err
		}
		if t.auditor.hear(event{Epoch: &epoch}); !reflect.DeepEqual(epoch.Offsets, ends) {
			return fmt.Errorf("epoch %d is at %v, and the input ends at %v", epoch.Epoch, epoch.Offsets, ends)
		}
		return nil
	}
	if err := retry(t.ctx, "the job to reach the end of its input", cutAtEnd); err != nil {
		return err
	}
	for _, member := range t.fleet.all() {
		if err := member.stop(t.ctx); err != nil {
			return err
		}
	}
	if err := t.awaitBrokers(); err != nil {
		return err
	}
	// Its stand-in loads the stopped job, and marks any epoch that was announced at the last moment.
	return retry(t.ctx, "a cut of the stopped job", cutAtEnd)
}
