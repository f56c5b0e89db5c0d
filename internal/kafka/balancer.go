package kafka

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/protocol"
)

// balancer is cooperative and sticky, and gives partition p of every topic to
// one member. None of the client's own balancers does all three.
type balancer struct {
	offer   offer
	stance  func() Stance
	ordered func(Orders)
}

// offer is the user data with which a member joins. Members state their own
// partition counts, so none is given a partition that it does not know of.
type offer struct {
	Topics map[string]protocol.Topic `json:"topics"`
	Run    string                    `json:"run,omitempty"`
	// URL is where the member answers queries, if it does.
	URL string `json:"url,omitempty"`
	Profile
	Stance
}

func (balancer) ProtocolName() string { return "varve" }
func (balancer) IsCooperative() bool  { return true }

func (b balancer) JoinGroupMetadata(interests []string, owned map[string][]int32, generation int32) []byte {
	meta := kmsg.NewConsumerMemberMetadata()
	meta.Version, meta.Topics, meta.Generation = 3, interests, generation
	if b.stance != nil {
		b.offer.Stance = b.stance()
	}
	meta.UserData, _ = json.Marshal(b.offer) // an offer holds nothing that can fail to encode
	for _, topic := range slices.Sorted(maps.Keys(owned)) {
		meta.OwnedPartitions = append(meta.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: owned[topic]})
	}
	return meta.AppendTo(nil)
}

func (b balancer) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	var assigned kmsg.ConsumerMemberAssignment
	var orders Orders
	if assigned.ReadFrom(assignment) != nil || json.Unmarshal(assigned.UserData, &orders) != nil {
		orders = Orders{} // without them, moves are only slower
	}
	if b.ordered != nil {
		b.ordered(orders)
	}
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
		claims[i].generation, claims[i].Stance = meta.Generation, offers[i].Stance
		for _, topic := range offers[i].Topics {
			claims[i].partitions = max(claims[i].partitions, topic.Partitions)
		}
		for _, owned := range meta.OwnedPartitions {
			claims[i].owned = append(claims[i].owned, owned.Partitions...)
		}
	}
	shareDeclines(offers, claims)
	takenBy := shutOutOtherJobs(offers, claims)
	plan, orders := group.NewPlan(), map[string]Orders{}
	for i, share := range assign(claims) {
		member, _ := group.MemberAt(i)
		share.TakenBy = takenBy[i]
		orders[member.MemberID] = share.Orders
		for name, topic := range offers[i].Topics {
			for _, partition := range share.owned {
				if partition < topic.Partitions {
					plan.AddPartition(member, name, partition)
				}
			}
		}
	}
	return assignments{plan, orders}
}

// assignments is a plan with each member's orders as its user data.
type assignments struct {
	plan   *kgo.BalancePlan
	orders map[string]Orders
}

func (a assignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment {
	all := a.plan.IntoSyncAssignment()
	for i, member := range all {
		var assigned kmsg.ConsumerMemberAssignment
		_ = assigned.ReadFrom(member.MemberAssignment) // the plan has just written it
		assigned.UserData, _ = json.Marshal(a.orders[member.MemberID])
		all[i].MemberAssignment = assigned.AppendTo(nil)
	}
	return all
}
