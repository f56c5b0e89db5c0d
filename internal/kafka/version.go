package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
)

// Profile is what a member runs. It is zero for a member of the first release.
type Profile struct {
	Version string `json:"version,omitempty"`
	// Reads are the topics of its sources, and Writes those of its sinks.
	Reads  []string `json:"reads,omitempty"`
	Writes []string `json:"writes,omitempty"`
}

// isAnotherJob reports that two members share no input, or no output. Each would
// then leave the partitions of the other out of its results, without a sign.
func (p Profile) isAnotherJob(other Profile) bool {
	areApart := func(a, b []string) bool {
		return len(a) > 0 && len(b) > 0 && !slices.ContainsFunc(a, func(topic string) bool { return slices.Contains(b, topic) })
	}
	return areApart(p.Reads, other.Reads) || areApart(p.Writes, other.Writes)
}

// shareDeclines has each member decline what another of its version does, which spares it the attempt.
func shareDeclines(offers []offer, claims []claim) {
	declined := map[string][]int32{}
	for _, o := range offers {
		declined[o.Version] = append(declined[o.Version], o.Declines...)
	}
	for i, o := range offers {
		claims[i].Declines = declined[o.Version]
	}
}

// shutOutOtherJobs keeps the group for the job that was in it first. It returns that job for each member of another, and nil for the rest.
func shutOutOtherJobs(offers []offer, claims []claim) []*Profile {
	senior := 0
	for i, c := range claims {
		if best := claims[senior]; c.generation > best.generation || c.generation == best.generation && len(c.owned) > len(best.owned) {
			senior = i
		}
	}
	takenBy := make([]*Profile, len(claims))
	for i, o := range offers {
		if !o.isAnotherJob(offers[senior].Profile) {
			continue
		}
		takenBy[i] = &offers[senior].Profile
		claims[i].Stance = Stance{}
		for partition := range claims[i].partitions {
			claims[i].Declines = append(claims[i].Declines, partition)
		}
	}
	return takenBy
}

// SettledRoutes is Routes with every member's version, which Kafka does not show during a rebalance.
func (c *Cluster) SettledRoutes(ctx context.Context, patience time.Duration) ([]Route, error) {
	for started := time.Now(); ; {
		routes, err := c.Routes(ctx)
		if err != nil || !slices.ContainsFunc(routes, func(r Route) bool { return r.Rebalancing }) {
			return routes, err
		}
		if time.Since(started) > patience {
			return nil, fmt.Errorf("group %q has been rebalancing for %v, so its members' versions are not known: try again, or stop them", c.group, patience)
		}
		if err := retry.Sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
