package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
)

// Instance is a static member.
type Instance struct {
	ID string
	// Run tells this process from any other that has the same ID.
	Run string
}

// holder returns what the group's member with the instance id offered. The
// offer is zero during a rebalance, when Kafka does not show it.
func holder(members []kadm.DescribedGroupMember, id string) (offered offer, found bool) {
	for _, member := range members {
		if member.InstanceID != nil && *member.InstanceID == id {
			return offerOf(member), true
		}
	}
	return offered, false
}

// CheckNotReplaced refuses an instance whose id another process has taken.
// Without it, two that share an id would fence each other for ever.
func (c *Cluster) CheckNotReplaced(ctx context.Context, instance Instance) error {
	members, err := c.members(ctx)
	offered, _ := holder(members, instance.ID)
	if offered.Run != "" && offered.Run != instance.Run {
		return c.replaced(instance.ID)
	}
	return err
}

func (c *Cluster) replaced(id string) error {
	return fatal.Errorf("another process has joined group %q as instance %q: give each member an instance id of its own", c.group, id)
}

// BeInstance makes later joins static. Kafka hands a returning instance its old
// assignment, so one whose topics have changed is first removed from the group.
// So is any while members decline partitions, which it may be the one to take.
func (c *Cluster) BeInstance(ctx context.Context, instance Instance, inputs map[string]protocol.Topic, profile Profile) error {
	c.run = instance.Run
	members, err := c.members(ctx)
	offered, found := holder(members, instance.ID)
	anyDeclines := slices.ContainsFunc(members, func(m kadm.DescribedGroupMember) bool { return len(offerOf(m).Declines) > 0 })
	if !found || maps.Equal(offered.Topics, inputs) && !profile.isAnotherJob(offered.Profile) && !anyDeclines {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	left, err := c.admin.LeaveGroup(ctx, kadm.LeaveGroup(c.group).InstanceIDs(instance.ID))
	if err == nil {
		err = left.Error()
	}
	if errors.Is(err, kerr.UnknownMemberID) {
		return nil
	}
	return failure(err, "removing instance %q from group %q", instance.ID, c.group)
}
