package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
)

func (r *Runner) profile() kafka.Profile {
	return kafka.Profile{Version: r.Plan.Version(), Reads: r.Plan.Inputs, Writes: r.Plan.SinkTopics()}
}

// RequireOwnVersion refuses a restore while members of another version run, since they would go on from it.
func (r *Runner) RequireOwnVersion(ctx context.Context, l *Link) error {
	return r.RefuseOtherVersions(ctx, l, "go on from the restored state", "restore")
}

// RefuseOtherVersions says what such members would do, and names the command.
func (r *Runner) RefuseOtherVersions(ctx context.Context, l *Link, would, command string) error {
	routes, err := l.Cluster.SettledRoutes(ctx, 4*r.SessionTimeout)
	if err != nil {
		return err
	}
	var others []string
	for _, route := range routes {
		if route.Version == r.Plan.Version() {
			continue
		}
		name, version := route.ID, fmt.Sprintf("version %q", route.Version)
		if route.URL != "" {
			name = route.URL
		}
		if route.Version == "" {
			version = "an earlier Varve, which gives no version"
		}
		others = append(others, fmt.Sprintf("%q on %s runs %s", name, route.Host, version))
	}
	if len(others) == 0 {
		return nil
	}
	return fmt.Errorf("members of another version than this one, %q, are running and would %s, so nothing has changed: %s. "+
		"Stop them or deploy this version first, or %s with their pipeline or binary. One that is static, or was killed, counts until its session times out",
		r.Plan.Version(), would, strings.Join(others, "; "), command)
}

// checkRefills keeps a member out while one of another version would apply its own formulas to the rows of a refill.
// The error passes once those have left, so the member tries again.
func (l *Link) checkRefills(ctx context.Context, last []protocol.Header) error {
	var node string
	for _, h := range last {
		node = cmp.Or(node, l.Job.Plan.RefillsRemotely(h.Nodes, h.Clock))
	}
	if node == "" {
		return nil
	}
	routes, err := l.Cluster.SettledRoutes(ctx, settlePatience)
	if err != nil || !slices.ContainsFunc(routes, func(route kafka.Route) bool { return route.Version != l.Job.Plan.Version() }) {
		return err
	}
	return fmt.Errorf("node %q must be filled again through a repartition, which members of another version are reading, so this deploy cannot roll: "+
		"stop them all, and this member then starts. One that is static, or was killed, counts until its session times out", node)
}

const settlePatience = time.Minute

// isBeingReplaced reports that state which does not fit is a newer version's, in a deploy that is under way.
// A version that has neither joined nor written any partition is the newcomer, and must fit them all.
func (l *Link) isBeingReplaced(ctx context.Context, hasJoined bool, last []protocol.Header) (bool, error) {
	if !hasJoined && !slices.ContainsFunc(last, func(h protocol.Header) bool { return h.Version == l.Job.Plan.Version() }) {
		return false, nil
	}
	members, err := l.Cluster.Members(ctx)
	return members > 0, err
}
