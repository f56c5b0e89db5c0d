// Package runner runs a topology as a member of a Kafka consumer group, exactly
// once, and takes and restores its epochs.
//
// Start the same job in as many processes as you like, with one store between
// them. Kafka shares the partitions out, and each partition's state follows it.
package runner

import (
	"context"
	"errors"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/admin"
	"github.com/varve-stream/varve/topology"
)

// GroupRunner is a handle on a job. [GroupRunner.Run] makes it a member of the
// job's group; its other methods act on the whole group, running or stopped,
// from any process. It is safe for concurrent use.
type GroupRunner struct {
	jobHandle
	admin admin.Admin
}

type jobHandle = job.Handle

// NewGroupRunner checks the config. It connects to nothing.
func NewGroupRunner(t *topology.Topology, config Config) (*GroupRunner, error) {
	if t == nil || dataflow.PlanOf(t) == nil {
		return nil, errors.New("the runner needs a topology: make one with topology.Builder or topology.ReadPipeline")
	}
	plan := dataflow.PlanOf(t)
	if err := config.check(plan); err != nil {
		return nil, err
	}
	inside := job.New(config.settled(plan), config.Store)
	return &GroupRunner{inside.Handle(), admin.Admin{Runner: inside}}, nil
}

// Run joins the group and processes its share of the partitions. When ctx ends
// it commits, saves [statestore.LiveEpoch], leaves, and returns nil. With large state
// and other members, it first runs on for up to 20 s while they load that state.
//
// It saves LiveEpoch when a partition is revoked, saves each epoch at its cut,
// and loads on assignment. Once started it rides out passing faults, and
// returns an error only for what needs a person.
func (r *GroupRunner) Run(ctx context.Context) error { return r.admin.Run(ctx, "") }
