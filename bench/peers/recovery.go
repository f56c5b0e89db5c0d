package main

import (
	"context"
	"errors"
	"fmt"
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
	t := trial{workload: workloads[placeOf("totals-10m")]}
	if t.warmUp, err = h.load(ctx, t.workload, h.scaled(warmUpRecords)); err != nil {
		return err
	}
	for _, engine := range h.enginesWithState() {
		giveUpAt := math.Inf(1)
		for _, state := range slices.DeleteFunc(slices.Clone(h.statesOf(engine, t.workload)), func(state string) bool { return state == capped }) {
			seconds, err := h.recover(ctx, t, t.setup(engine, state, bothCores), giveUpAt)
			if err != nil {
				return fmt.Errorf("%s %s: %w", engine, state, err)
			}
			fmt.Fprintf(h.progress, "recovery, %s, %s: %v s\n", engine, state, seconds)
			all, giveUpAt = append(all, recoveryResult{engine, state, seconds}), min(giveUpAt, hopeless*seconds[0])
		}
	}
	h.results.Recovery = all
	return nil
}

func (h *harness) recover(ctx context.Context, t trial, how setup, giveUpAt float64) (seconds samples, err error) {
	s, err := h.open(how)
	if err != nil {
		return nil, err
	}
	in, err := h.load(ctx, t.workload, h.scaled(t.records))
	job, jobErr := h.newJob(ctx)
	defer func() { s.close(); err = errors.Join(err, h.deleteTopics(ctx, in.name), h.deleteTopics(ctx, job)) }()
	if err = errors.Join(err, jobErr); err != nil {
		return nil, err
	}
	var probes []event
	for number := range int64(recoveryProbes) {
		probes = append(probes, probe(number))
	}
	sent := t.events(in.records)
	// The first life builds the state.
	for life := int64(1); life <= int64(1+h.runs) && (len(seconds) == 0 || seconds[0] <= giveUpAt); life++ {
		if err := errors.Join(h.restart(ctx, s, t), h.awaitDetection(ctx, job), h.send(ctx, in.name, slices.Values(probes), true)); err != nil {
			return nil, err
		}
		sent = concat(sent, slices.Values(probes))
		until, err := h.watch(ctx, job)
		if err = errors.Join(err, s.order(ctx, "follow", totals, job, in.name)); err != nil {
			return nil, err
		}
		launched, counted := time.Now(), map[int64]bool{}
		err = until(func(number, bids int64) bool {
			if bids >= life {
				counted[number] = true
			}
			return len(counted) < recoveryProbes
		})
		if err != nil {
			return nil, err
		}
		if life > 1 {
			seconds = append(seconds, float64(time.Since(launched).Milliseconds())/1000)
		}
	}
	_, err = h.check(ctx, job, expect(totals, sent))
	return seconds, err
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
