package runner

import (
	"context"
	"crypto/rand"

	"github.com/varve-stream/varve/internal/kafka"
)

// identify names a member for as long as it serves. A stand-in is never static:
// it would take the place of the member whose config it shares.
func (r *GroupRunner) identify(role *role) {
	run := rand.Text()
	role.transactionalID = r.plan.Name + "-" + run
	if !role.standIn && r.config.InstanceID != "" {
		role.instance = kafka.Instance{ID: r.config.InstanceID, Run: run}
		// No job's name has a colon, so two jobs cannot arrive at one id.
		role.transactionalID = r.plan.Name + "-instance:" + r.config.InstanceID
	}
}

// fence ends whatever transaction the last session, or the instance's last
// process, left open. Every reader of the offsets or the control topic would
// otherwise wait it out.
func (r *GroupRunner) fence(ctx context.Context, role *role) error {
	static := role.instance.ID != ""
	if !role.joined && !static {
		return nil
	}
	cluster, err := r.dial(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	if role.joined && static {
		if err := cluster.CheckNotReplaced(ctx, role.instance); err != nil {
			return err
		}
	}
	transactor, err := cluster.NewTransactor(ctx, kafka.TransactorConfig{ID: role.transactionalID, Timeout: r.config.SessionTimeout})
	if err == nil {
		transactor.Close()
	}
	return err
}
