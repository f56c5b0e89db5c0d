package job

import (
	"context"
	"crypto/rand"

	"github.com/varve-stream/varve/internal/kafka"
)

// identify names a member for as long as it serves. A stand-in is never static:
// it would take the place of the member whose config it shares.
func (r *Runner) identify(role *role) {
	run := rand.Text()
	role.transactionalID = r.Plan.Name + "-" + run
	if !role.standIn && r.InstanceID != "" {
		role.instance = kafka.Instance{ID: r.InstanceID, Run: run}
		// No job's name has a colon, so two jobs cannot arrive at one id.
		role.transactionalID = r.Plan.Name + "-instance:" + r.InstanceID
	}
}

// fence ends whatever transaction the last session, or the instance's last
// process, left open. Every reader of the offsets or the control topic would
// otherwise wait it out.
func (r *Runner) fence(ctx context.Context, role *role) error {
	static := role.instance.ID != ""
	if !role.joined && !static {
		return nil
	}
	l, err := r.Dial(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	if role.joined && static {
		if err := l.Cluster.CheckNotReplaced(ctx, role.instance); err != nil {
			return err
		}
	}
	transactor, err := l.Cluster.NewTransactor(ctx, kafka.TransactorConfig{ID: role.transactionalID, Timeout: r.SessionTimeout})
	if err == nil {
		transactor.Close()
	}
	return err
}
