// Package job is the body of package runner: connecting to a job, being one of its members, and taking its epochs.
// Package admin, beneath it, does the rest that can be done to a whole job.
package job

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/logerrors"
	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/job/member"
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Config is a runner.Config that has been checked, with its defaults filled in. That one explains the fields.
type Config struct {
	Plan    *plan.Plan
	Logger  *zap.Logger
	Secrecy plan.Secrecy
	// Budget is nil to keep all state in memory.
	Budget *spill.Budget

	Brokers      []string
	KafkaOptions []kgo.Opt
	StartAt      kafka.Position

	CommitInterval, BarrierInterval, BarrierTimeout, SessionTimeout time.Duration
	InstanceID, FollowBarriers                                      string
	Standbys, SegmentCacheMiB                                       int
	StopAtEnd, Drain, SkipLostInput, KeepExternalState, KeepOutput  bool
	// KeepAlive is the longest time between a member's transactions. Only tests set it.
	KeepAlive time.Duration
	// OnEpoch may be nil.
	OnEpoch func(control.Verdict)
}

// Runner is a runner.GroupRunner from within. It is safe for concurrent use.
type Runner struct {
	Config
	Store backend.Backend
	Meter meter.Meter

	running atomic.Bool
	session atomic.Pointer[member.Session]
	// segments holds copies only while the runner is a member.
	segments segstore.Cache
}

// New connects to nothing.
func New(config Config, store statestore.ColumnarStateStore) *Runner {
	r := &Runner{Config: config}
	r.Store = backend.Of(store, &r.segments)
	r.Logger = logerrors.Reword(r.Logger, r.Shown)
	return r
}

// Shown is an error as it may be logged or returned. It does not say which node a marked part is from, so one private node hides them all.
func (r *Runner) Shown(err error) error {
	if r.Secrecy.Hides(r.Plan.Graph...) {
		return redact.Marked(err)
	}
	return err
}

// Session returns the member's present session, or nil if it has none.
func (r *Runner) Session() *member.Session { return r.session.Load() }

// Handle lets a public type carry a Runner without showing it.
type Handle struct{ of *Runner }

// Handle wraps the runner.
func (r *Runner) Handle() Handle { return Handle{r} }

func (h Handle) runner() *Runner { return h.of }

// Of returns the Runner in a value that embeds a Handle.
func Of(carrier interface{ runner() *Runner }) *Runner { return carrier.runner() }
