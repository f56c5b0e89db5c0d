package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/statestore"
)

// ReadState calls each with a node's state, one row per key, in batches that
// are valid during the call. [statestore.LiveEpoch] reads each partition's last
// commit. Any other epoch is read under a lease, and needs only the store.
func (r *GroupRunner) ReadState(ctx context.Context, node string, epoch int64, each func(*columnar.Batch) error) error {
	if _, err := r.plan.StatefulNode(node); err != nil {
		return err
	}
	if err := r.requireStore(); err != nil {
		return err
	}
	if epoch != statestore.LiveEpoch {
		return r.readEpoch(ctx, node, epoch, each)
	}
	l, err := r.connect(ctx, visitJob)
	if err != nil {
		return err
	}
	defer l.close()
	for partition := range l.job.Partitions() {
		flow, err := l.job.ReadLastCommit(ctx, partition)
		if err != nil {
			return err
		}
		if err := flow.Dump(node, each); err != nil {
			return err
		}
	}
	return nil
}

func (r *GroupRunner) readEpoch(ctx context.Context, node string, epoch int64, each func(*columnar.Batch) error) error {
	lease, err := r.store.Retain(ctx, epoch)
	if err != nil {
		return err
	}
	defer lease.Close()
	if r.store.Engine != nil {
		complete, err := r.store.Engine.CompleteEpochs(ctx)
		if err != nil {
			return err
		}
		if !slices.Contains(complete, epoch) {
			return fmt.Errorf("epoch %d is not complete: choose one that is from `epochs`", epoch)
		}
	}
	job := r.newJob()
	for partition, partitions := int32(0), int32(1); partition < partitions; partition++ {
		var flow *dataflow.Partition
		if flow, partitions, err = job.ReadEpoch(ctx, partition, epoch); err != nil {
			return err
		}
		if err := flow.Dump(node, each); err != nil {
			return err
		}
	}
	return nil
}
