package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/retry"
)

// lastExplicit are the last versions of each request before KIP-890. Later ones add to a transaction by themselves.
var lastExplicit = map[kmsg.Key]int16{kmsg.Produce: 11, kmsg.TxnOffsetCommit: 4, kmsg.EndTxn: 4}

const (
	// lastProduceByName is the last version that needs no topic's id.
	lastProduceByName = 12
	// upgradeCheck is how often a producer of the older protocol asks whether the cluster has the newer.
	upgradeCheck = 5 * time.Minute
)

// producer is one incarnation of a transactional id. It never takes a new epoch to recover, which could fence its successor.
type producer struct {
	// client only carries requests. Its own producer makes a record for each output, which costs more than encoding its JSON.
	client        *kgo.Client
	cluster       *Cluster
	transactional string
	id            int64
	epoch         int16
	// implicit is transaction.version 2, under which each transaction has its own epoch.
	implicit  bool
	checkedAt time.Time
	// sequences have the next number for each partition, in this epoch.
	sequences map[barrier.Partition]int32
	// open says that the coordinator may have a transaction to end.
	open bool
	// spent is why no other transaction may begin.
	spent error
}

func (c *Cluster) newProducer(ctx context.Context, id string, timeout time.Duration) (p *producer, err error) {
	p = &producer{cluster: c, transactional: id, checkedAt: time.Now(), sequences: map[barrier.Partition]int32{}}
	if p.implicit, err = c.hasImplicitTransactions(ctx); err != nil {
		return nil, err
	}
	versions := new(kversion.Versions)
	c.maxVersions().EachMaxKeyVersion(func(key, version int16) {
		if last, changed := lastExplicit[kmsg.Key(key)]; changed && !p.implicit {
			version = min(version, last)
		} else if kmsg.Key(key) == kmsg.Produce {
			version = min(version, lastProduceByName)
		}
		versions.SetMaxKeyVersion(key, version)
	})
	p.client, err = c.newClient(kgo.MaxVersions(versions), kgo.TransactionalID(id), kgo.TransactionTimeout(timeout), kgo.RequiredAcks(kgo.AllISRAcks()))
	if err != nil {
		return nil, err
	}
	if p.id, p.epoch, err = p.client.ProducerID(ctx); err != nil {
		p.client.Close()
		return nil, err
	}
	return p, nil
}

func (c *Cluster) maxVersions() *kversion.Versions {
	if versions, _ := c.client.OptValue(kgo.MaxVersions).(*kversion.Versions); versions != nil {
		return versions
	}
	return kversion.Stable()
}

func (c *Cluster) hasImplicitTransactions(ctx context.Context) (bool, error) {
	for key, last := range lastExplicit {
		if most, _ := c.maxVersions().LookupMaxKeyVersion(key.Int16()); most <= last {
			return false, nil
		}
	}
	response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, c.client)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(response.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	}), kerr.ErrorForCode(response.ErrorCode)
}

// begin sends nothing of a transaction, since Kafka opens one at its first write.
func (p *producer) begin(ctx context.Context) error {
	if p.spent == nil && !p.implicit && time.Since(p.checkedAt) >= upgradeCheck {
		p.checkedAt = time.Now()
		if upgraded, _ := p.cluster.hasImplicitTransactions(ctx); upgraded { // with no answer it asks again later
			p.spent = errors.New("the cluster has moved to transaction.version 2")
		}
	}
	if p.spent != nil {
		return fmt.Errorf("%w: %w", ErrSpent, p.spent)
	}
	return nil
}

// addPartitions comes before the first write to them.
func (p *producer) addPartitions(ctx context.Context, partitions Partitions) error {
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = p.transactional, p.id, p.epoch
	for topic, numbers := range partitions {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: numbers})
	}
	return p.add(ctx, func() error {
		response, err := request.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				// One partition has the cause, and the others were not attempted.
				if code := partition.ErrorCode; code != 0 && (err == nil || errors.Is(err, kerr.OperationNotAttempted)) {
					err = fmt.Errorf("topic %q: %w", topic.Topic, kerr.ErrorForCode(code))
				}
			}
		}
		return err
	})
}

// addGroup comes before its offsets.
func (p *producer) addGroup(ctx context.Context, group string) error {
	request := kmsg.NewPtrAddOffsetsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Group = p.transactional, p.id, p.epoch, group
	return p.add(ctx, func() error {
		response, err := request.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

func (p *producer) add(ctx context.Context, explicitly func() error) error {
	if !p.implicit {
		if err := insist(ctx, explicitly); err != nil {
			p.spent = err // it may have opened one, and aborting none is an error
			return err
		}
	}
	p.open = true
	return nil
}

// end asks until the coordinator answers, which is safe: it knows a repeat, and gives the same outcome.
func (p *producer) end(ctx context.Context, commit bool) error {
	if !p.open {
		return nil
	}
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = p.transactional, p.id, p.epoch, commit
	err := insist(ctx, func() error {
		response, err := request.RequestWith(ctx, p.client)
		if err != nil {
			return err
		}
		if response.ErrorCode == 0 && response.Version > lastExplicit[kmsg.EndTxn] && response.ProducerID >= 0 {
			// The new epoch fences whatever of the transaction is still on its way.
			p.id, p.epoch, p.spent = response.ProducerID, response.ProducerEpoch, nil
			clear(p.sequences)
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if p.open = err != nil; p.open && (!commit || !errors.Is(err, kerr.TransactionAbortable)) {
		p.spent = err
	}
	return err
}

// insist repeats a request until it has a final answer. Kafka says "concurrent transactions" while it finishes the last one.
func insist(ctx context.Context, request func() error) error {
	backoff := retry.Backoff{First: 5 * time.Millisecond, Most: 250 * time.Millisecond}
	for {
		err := request()
		if err == nil || isFinal(err) && !errors.Is(err, kerr.ConcurrentTransactions) || errors.Is(err, kgo.ErrClientClosed) {
			return err
		}
		if retry.Sleep(ctx, backoff.Next()) != nil {
			return fmt.Errorf("%w, after: %w", ctx.Err(), err) // not the context's cause, which may be another commit's abort
		}
	}
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
