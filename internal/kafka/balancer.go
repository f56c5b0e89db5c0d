package kafka

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/commit"
)

// balancer is cooperative and sticky, and gives partition p of every topic to
// one member. None of the client's own balancers does all three.
type balancer struct{ offer offer }

// offer is the user data with which a member joins. Members state their own
// partition counts, so none is given a partition that it does not know of.
type offer struct {
	Topics map[string]commit.Topic `json:"topics"`
	Run    string                  `json:"run,omitempty"`
	// URL is where the member answers queries, if it does.
	URL string `json:"url,omitempty"`
}

func (balancer) ProtocolName() string { return "varve" }
func (balancer) IsCooperative() bool  { return true }

func (b balancer) JoinGroupMetadata(interests []string, owned map[string][]int32, generation int32) []byte {
	meta := kmsg.NewConsumerMemberMetadata()
	meta.Version, meta.Topics, meta.Generation = 3, interests, generation
	meta.UserData, _ = json.Marshal(b.offer) // an offer holds nothing that can fail to encode
	for _, topic := range slices.Sorted(maps.Keys(owned)) {
		meta.OwnedPartitions = append(meta.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: owned[topic]})
	}
	return meta.AppendTo(nil)
}

func (balancer) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	return kgo.ParseConsumerSyncAssignment(assignment)
}

func (b balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	if err != nil {
		return nil, nil, err
	}
	return group, group.MemberTopics(), nil
}

func (balancer) Balance(group *kgo.ConsumerBalancer, _ map[string]int32) kgo.IntoSyncAssignment {
	offers, claims := make([]offer, len(group.Members())), make([]claim, len(group.Members()))
	for i := range offers {
		member, meta := group.MemberAt(i)
		if err := json.Unmarshal(meta.UserData, &offers[i]); err != nil {
			group.SetError(fmt.Errorf("member %s is not a Varve member: %w", member.MemberID, err))
			return nil
		}
		claims[i].generation = meta.Generation
		for _, topic := range offers[i].Topics {
			claims[i].partitions = max(claims[i].partitions, topic.Partitions)
		}
		for _, owned := range meta.OwnedPartitions {
			claims[i].owned = append(claims[i].owned, owned.Partitions...)
		}
	}
	plan := group.NewPlan()
	for i, partitions := range assign(claims) {
		member, _ := group.MemberAt(i)
		for name, topic := range offers[i].Topics {
			for _, partition := range partitions {
				if partition < topic.Partitions {
					plan.AddPartition(member, name, partition)
				}
			}
		}
	}
	return plan
}

// claim is what one member can run, and what it runs now.
type claim struct {
	partitions int32
	generation int32
	owned      []int32
}

// assign returns each member's partitions for this round. One that must move
// goes to nobody: its owner lets go and rejoins, and the next round places it.
func assign(claims []claim) [][]int32 {
	owners, total := map[int32]int{}, int32(0)
	for member, c := range claims {
		total = max(total, c.partitions)
		for _, partition := range c.owned {
			if rival, taken := owners[partition]; partition < c.partitions && (!taken || c.generation > claims[rival].generation) {
				owners[partition] = member
			}
		}
	}
	shares := make([][]int32, len(claims))
	lightest := func(partition int32) int {
		best := -1
		for member, c := range claims {
			if partition < c.partitions && (best < 0 || len(shares[member]) < len(shares[best])) {
				best = member
			}
		}
		return best
	}
	var free []int32
	for partition := range total {
		if member, owned := owners[partition]; owned {
			shares[member] = append(shares[member], partition)
		} else {
			free = append(free, partition)
		}
	}
	for _, partition := range free {
		member := lightest(partition)
		shares[member] = append(shares[member], partition)
	}
	for {
		heaviest := slices.MaxFunc(indexes(len(shares)), func(a, b int) int { return cmp.Compare(len(shares[a]), len(shares[b])) })
		last := len(shares[heaviest]) - 1
		if last < 1 || len(shares[lightest(shares[heaviest][last])]) >= last {
			break
		}
		partition := shares[heaviest][last]
		to := lightest(partition)
		shares[heaviest], shares[to] = shares[heaviest][:last], append(shares[to], partition)
	}
	for member := range shares {
		shares[member] = slices.DeleteFunc(shares[member], func(partition int32) bool {
			owner, owned := owners[partition]
			return owned && owner != member
		})
	}
	return shares
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
