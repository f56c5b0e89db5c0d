package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/protocol"
)

// Member is the place in the group that fences a commit.
type Member struct {
	ID         string
	Generation int32
}

// GroupConfig says how to take part in the group. No two callbacks run at once,
// and the member does not rejoin while one is running.
type GroupConfig struct {
	Topics                           map[string]protocol.Topic
	SessionTimeout, RebalanceTimeout time.Duration
	// InstanceID makes the membership static.
	InstanceID string
	// URL is where the member answers queries, if it does.
	URL     string
	Profile Profile
	// Revoked comes before every rejoin, with no partitions if it takes none, and Assigned after.
	Assigned, Revoked func(member Member, partitions []int32)
	// Stance is asked at every rejoin, and Ordered is told the answer, before Revoked and Assigned. Both may be nil.
	Stance  func() Stance
	Ordered func(Orders)
	// Lost says that the member is no longer in the group.
	Lost func(cause error)
	// Heard gives a time from which the coordinator counts the session anew, at the earliest. It may run beside the others.
	Heard func(time.Time)
}

// urlMark puts a member's URL in its client id, which is all that the coordinator shows of it during a rebalance.
const urlMark = ",url="

// Group is a membership.
type Group struct{ client *kgo.Client }

// Join starts joining the group.
func (c *Cluster) Join(config GroupConfig) (*Group, error) {
	logical := func(callback func(Member, []int32)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, client *kgo.Client, byTopic map[string][]int32) {
			id, generation := client.GroupMetadata()
			callback(Member{id, generation}, logicalPartitions(byTopic))
		}
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(c.group), kgo.ConsumeTopics(slices.Collect(maps.Keys(config.Topics))...),
		kgo.Balancers(balancer{offer{Topics: config.Topics, Run: c.run, URL: config.URL, Profile: config.Profile}, config.Stance, config.Ordered}), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(config.SessionTimeout), kgo.RebalanceTimeout(config.RebalanceTimeout),
		// Members learn of a rebalance by heartbeat, and a moving partition waits for the slowest.
		kgo.HeartbeatInterval(250 * time.Millisecond),
		kgo.OnPartitionsAssigned(logical(config.Assigned)), kgo.OnPartitionsRevoked(logical(config.Revoked)),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) {}),
		kgo.WithHooks(lostHook(func(err error) {
			if errors.Is(err, kerr.FencedInstanceID) {
				config.Lost(c.replaced(config.InstanceID))
			} else {
				config.Lost(failure(err, "taking part in group %q", c.group))
			}
		})),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return nil, nil // this client reads nothing
		}),
	}
	if config.URL != "" {
		options = append(options, kgo.ClientID(fmt.Sprint(c.client.OptValue(kgo.ClientID), urlMark, config.URL)))
	}
	if config.Heard != nil {
		options = append(options, kgo.WithHooks(&heartbeatHook{heard: config.Heard}))
	}
	if config.InstanceID != "" {
		options = append(options, kgo.InstanceID(config.InstanceID))
	}
	client, err := c.newClient(options...)
	return &Group{client}, err
}

// lostHook runs right after OnPartitionsLost and before any rejoin, and unlike it knows the cause.
type lostHook func(error)

func (h lostHook) OnGroupManageError(err error) { h(err) }

// heartbeatHook cannot see whether a heartbeat was accepted, but another follows only one that was.
type heartbeatHook struct {
	heard func(time.Time)
	last  atomic.Pointer[time.Time]
}

func (h *heartbeatHook) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	if key != kmsg.Heartbeat.Int16() || e2e.Err() != nil {
		return
	}
	if before := h.last.Swap(new(time.Now().Add(-e2e.DurationE2E()))); before != nil {
		h.heard(*before)
	}
}

// Rejoin starts a rebalance, so that the balancer hears a new stance.
func (g *Group) Rejoin() { g.client.ForceRebalance() }

// Leave leaves the group, unless the membership is static, and closes the client.
func (g *Group) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = g.client.LeaveGroupContext(ctx) // if this fails, the session timeout does the same
	g.client.Close()
}

func logicalPartitions(byTopic map[string][]int32) []int32 {
	partitions := slices.Concat(slices.Collect(maps.Values(byTopic))...)
	slices.Sort(partitions)
	return slices.Compact(partitions)
}

// Members returns the number of members in the group.
func (c *Cluster) Members(ctx context.Context) (count int, err error) {
	err = c.ask(ctx, func(ctx context.Context) error {
		members, err := c.members(ctx)
		count = len(members)
		return err
	})
	return count, err
}

// Route is one member of the group, as its coordinator knows it.
type Route struct {
	ID, Host, URL string
	// Partitions and Version are empty while it is Rebalancing. The first release gives no version.
	Partitions  []int32
	Version     string
	Rebalancing bool
}

// Routes returns the members in order of their ids. The coordinator is asked, where the assignment
// could have carried them, so that a static member's new address shows and outsiders can ask too.
func (c *Cluster) Routes(ctx context.Context) ([]Route, error) {
	members, err := c.members(ctx)
	routes := make([]Route, len(members))
	for i, m := range members {
		byTopic := map[string][]int32{}
		if assigned, ok := m.Assigned.AsConsumer(); ok {
			for _, topic := range assigned.Topics {
				byTopic[topic.Topic] = topic.Partitions
			}
		}
		offered := offerOf(m)
		_, url, _ := strings.Cut(m.ClientID, urlMark)
		if offered.Topics != nil { // a static member keeps the client id of its first process
			url = offered.URL
		}
		routes[i] = Route{
			ID: m.MemberID, Host: strings.TrimPrefix(m.ClientHost, "/"), URL: url,
			Partitions: logicalPartitions(byTopic), Version: offered.Version, Rebalancing: offered.Topics == nil,
		}
	}
	slices.SortFunc(routes, func(a, b Route) int { return strings.Compare(a.ID, b.ID) })
	return routes, err
}

func offerOf(member kadm.DescribedGroupMember) (offered offer) {
	if joined, ok := member.Join.AsConsumer(); !ok || json.Unmarshal(joined.UserData, &offered) != nil {
		return offer{} // the balancer refuses a member that is not ours
	}
	return offered
}

func (c *Cluster) members(ctx context.Context) ([]kadm.DescribedGroupMember, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	groups, err := c.admin.DescribeGroups(ctx, c.group)
	if err == nil {
		err = groups[c.group].Err
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	return groups[c.group].Members, failure(err, "describing group %q", c.group)
}

// DeleteGroup deletes the group and its offsets. Kafka refuses while it has members.
func (c *Cluster) DeleteGroup(ctx context.Context) error {
	deleted, err := c.admin.DeleteGroup(ctx, c.group)
	if err == nil {
		err = deleted.Err
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return failure(err, "deleting group %q", c.group)
}
