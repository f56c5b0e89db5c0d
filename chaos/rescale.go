package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// rescales are the counts that the repartition topics have under -rescale, each for an equal share of the faults.
var rescales = []int32{4, 7, 2}

// treePartitions is their count in the stages job otherwise: enough for watermarks and markers to take two levels of relays.
const treePartitions = 20

// rescaleIfDue takes the job to every count whose share of the faults has begun.
func (t *trial) rescaleIfDue(o options, faultsDone int) error {
	var counts []int32
	if _, isStages := t.workload.(stages); o.rescale {
		counts = rescales
	} else if isStages {
		counts = []int32{treePartitions}
	}
	for ; t.rescaled < len(counts) && t.rescaled*o.faults <= faultsDone*len(counts); t.rescaled++ {
		count := counts[t.rescaled]
		if err := t.rescale(count, rand.New(rand.NewPCG(o.seed, uint64(count)))); err != nil {
			return fmt.Errorf("rescaling to %d: %w", count, err)
		}
		fmt.Printf("%s rescaled to %d\n", t.site.Job, count)
	}
	return nil
}

// rescale stops every member while the load goes on, and starts as many afterwards.
func (t *trial) rescale(count int32, random *rand.Rand) error {
	t.restarting.Wait()
	// A cut waits behind any restore that a killed caller has left.
	if err := retry(t.ctx, "a cut", func(ctx context.Context) error { _, err := t.auditor.job.Cut(ctx); return err }); err != nil {
		return err
	}
	members := t.fleet.all()
	for _, member := range members {
		if err := member.stop(t.ctx); err != nil {
			return err
		}
		t.fleet.drop(member)
	}
	for outcome := ""; outcome != "finished"; {
		var err error
		if outcome, err = t.callUntilDone(random, "rescale", func() *call { return &call{Rescale: count} }); err != nil {
			return err
		}
	}
	// A caller that was killed may have left a restore's lease, beside which the store does not say which epoch is the latest.
	epochs, err := t.auditor.job.Epochs(t.ctx)
	if err != nil {
		return err
	}
	for _, epoch := range epochs {
		if epoch.Complete {
			t.oldestRestorable = epoch.Epoch
		}
	}
	for range members {
		if _, err := t.fleet.add(); err != nil {
			return err
		}
	}
	return errors.Join(t.auditor.readNewEpochs(t.ctx), t.awaitProgress())
}

// checkSpilled fails a run under -state-memory that never put the local disk to the test.
func (t *trial) checkSpilled() error {
	if t.site.StateMemory == 0 {
		return nil
	}
	paths, err := filepath.Glob(filepath.Join(t.site.Dir, "member-*.log"))
	for _, path := range paths {
		log, readErr := os.ReadFile(path)
		if err = errors.Join(err, readErr); bytes.Contains(log, []byte("state has outgrown its memory")) {
			return nil
		}
	}
	return errors.Join(err, errors.New("no member's state outgrew -state-memory, so the run shows nothing about it: make it smaller, or add faults"))
}
