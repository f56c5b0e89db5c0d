package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (t *trial) killAnyBroker(random *rand.Rand) (string, error) {
	return "", t.killBroker(func(kill func(int32)) error {
		kill(random.Int32N(brokerCount))
		return nil
	})
}

func (t *trial) killGroupCoordinator(random *rand.Rand) (string, error) {
	return t.killCoordinator(random, &beforeOffsets, func(ctx context.Context, _ *process) kadm.FindCoordinatorResponse {
		return t.admin.FindGroupCoordinators(ctx, t.site.Job)[t.site.Job]
	})
}

func (t *trial) killTransactionCoordinator(random *rand.Rand) (string, error) {
	return t.killCoordinator(random, oneOf(random, &beforeEnd, &afterEnd), func(ctx context.Context, member *process) kadm.FindCoordinatorResponse {
		id := member.producer()
		return t.admin.FindTxnCoordinators(ctx, id)[id]
	})
}

// killCoordinator kills the broker while a member is in the middle of a commit that needs it.
func (t *trial) killCoordinator(random *rand.Rand, at *moment, find func(context.Context, *process) kadm.FindCoordinatorResponse) (string, error) {
	return at.name, t.killBroker(func(kill func(int32)) error {
		member, held, _, err := t.holdMember(random, at)
		if err != nil {
			return err
		}
		defer t.fleet.free(member)
		defer member.release(held)
		return retry(t.ctx, "the coordinator", func(ctx context.Context) error {
			found := find(ctx, member)
			if found.Err != nil || found.Name == "" {
				return cmp.Or(found.Err, errors.New("no broker named one"))
			}
			kill(found.NodeID)
			return nil
		})
	})
}

// killBroker lets strike kill one broker, and returns once the others have taken over.
// Later faults go on while it restarts, but the next such kill waits for full
// replication, since Kafka promises nothing if two copies go.
func (t *trial) killBroker(strike func(kill func(node int32)) error) error {
	t.killingBroker.Lock()
	defer t.killingBroker.Unlock()
	if err := t.awaitBrokers(); err != nil {
		return err
	}
	var victim int32
	if err := strike(func(node int32) {
		t.log.Printf("killing broker %d", node)
		victim = node
		t.cluster.Kill(int(node))
	}); err != nil {
		return err
	}
	if err := t.awaitPartitions("new leaders", func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader != victim && p.Leader >= 0 }); err != nil {
		return err
	}
	t.log.Printf("restarting broker %d", victim)
	t.restarting.Go(func() {
		ctx, cancel := context.WithTimeout(t.ctx, patience)
		defer cancel()
		if err := t.cluster.Restart(ctx, int(victim)); err != nil {
			t.fail(err)
		}
		t.log.Printf("broker %d is back", victim)
	})
	return nil
}

func (t *trial) awaitBrokers() error {
	t.restarting.Wait()
	return t.awaitPartitions("full replication", func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) == brokerCount })
}

// awaitPartitions waits until every partition in the cluster, Kafka's own too, is as wanted.
func (t *trial) awaitPartitions(what string, wanted func(kmsg.MetadataResponseTopicPartition) bool) error {
	return retry(t.ctx, what, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, t.client)
		if err != nil {
			return err
		}
		for _, topic := range metadata.Topics {
			if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
				return err
			}
			for _, p := range topic.Partitions {
				if !wanted(p) {
					return fmt.Errorf("partition %d of %s has leader %d, and %v in sync", p.Partition, *topic.Topic, p.Leader, p.ISR)
				}
			}
		}
		return nil
	})
}
