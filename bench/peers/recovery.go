package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// recoveryProbes are enough to reach every partition and every key range.
const recoveryProbes = 64

// measureRecovery kills each engine while it holds 10M keys, and times a new process from starting the job to its first committed results.
func measureRecovery(ctx context.Context, h *harness) (err error) {
	var all []recoveryResult
	t := recoveryTrial{trial: trial{workload: mostKeys}}
	if t.warmUp, err = h.warmUpFor(ctx, t.workload); err != nil {
		return err
	}
	if t.whole, err = h.load(ctx, h.newName(passing), t.workload, h.scaled(t.from.records)); err != nil {
		return err
	}
	t.sent = t.from.events(t.whole.records)
	for _, engine := range h.enginesWithState() {
		giveUpAt := math.Inf(1)
		for _, state := range t.statesOf(engine) {
			seconds, err := h.recover(ctx, &t, t.setup(engine, state, bothCores), giveUpAt)
			if err != nil {
				return fmt.Errorf("%s %s: %w", engine, state, err)
			}
			fmt.Fprintf(h.progress, "recovery, %s, %s: %v s\n", engine, state, seconds)
			all, giveUpAt = append(all, recoveryResult{engine, state, seconds}), min(giveUpAt, noise*seconds[0])
		}
	}
	h.results.Recovery = all
	return nil
}

// recoveryTrial has an input of its own, to which each life of each engine adds a round of probes.
type recoveryTrial struct {
	trial
	sent   iter.Seq[event]
	rounds int64
}

func (h *harness) recover(ctx context.Context, t *recoveryTrial, how setup, giveUpAt float64) (seconds samples, err error) {
	s, err := h.open(how)
	if err != nil {
		return nil, err
	}
	job, err := h.newJob(ctx)
	defer func() { s.close(); err = errors.Join(err, h.deleteTopics(ctx, job)) }()
	if err != nil {
		return nil, err
	}
	if _, err := h.live(ctx, s, t, job); err != nil { // the first life builds the state
		return nil, err
	}
	for len(seconds) == 0 || len(seconds) < h.runs && seconds[0] <= giveUpAt && seconds.sum() < longEnough.Seconds() {
		took, err := h.live(ctx, s, t, job)
		if err != nil {
			return nil, err
		}
		seconds = append(seconds, float64(took.Milliseconds())/1000)
	}
	_, err = h.check(ctx, job, expect(totals, t.sent))
	return seconds, err
}

// live replaces the engine's process, warms a JVM, and times the job from its start until it has counted a new round of probes.
func (h *harness) live(ctx context.Context, s *session, t *recoveryTrial, job string) (time.Duration, error) {
	if err := h.restart(ctx, s); err != nil {
		return 0, err
	}
	if onJVM(s.engine) {
		warming, _, err := h.runOnce(ctx, s, totals, t.warmUp, math.Inf(1))
		if err = errors.Join(err, h.deleteTopics(ctx, warming)); err != nil {
			return 0, err
		}
	}
	var probes []event
	for number := range int64(recoveryProbes) {
		probes = append(probes, probe(number))
	}
	if err := errors.Join(h.awaitDetection(ctx, job), h.send(ctx, t.whole, slices.Values(probes))); err != nil {
		return 0, err
	}
	t.sent, t.rounds = concat(t.sent, slices.Values(probes)), t.rounds+1
	until, err := h.watch(ctx, job)
	if err = errors.Join(err, s.order(ctx, "follow", totals, job, t.whole.name)); err != nil {
		return 0, err
	}
	launched, counted := time.Now(), map[int64]bool{}
	err = until(func(number, bids int64) bool {
		if bids >= t.rounds {
			counted[number] = true
		}
		return len(counted) < recoveryProbes
	})
	return time.Since(launched), err
}

// awaitDetection waits until the job's group has noticed that its member is dead.
func (h *harness) awaitDetection(ctx context.Context, job string) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return await(ctx, func() (bool, error) {
		groups, err := kadm.NewClient(h.client).DescribeGroups(ctx, job)
		return len(groups[job].Members) == 0, err
	})
}
