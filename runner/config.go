package runner

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/toslog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/job/admin"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/statestore"
)

// Config says where and how a job runs. Brokers and Store are required; the
// zero value of every other field is its default.
type Config struct {
	// Brokers are the seed brokers, each as HOST:PORT.
	Brokers []string
	// Store keeps the job's state. All members of the group must share it.
	Store statestore.ColumnarStateStore
	// StateCache, from package statecache, caps the memory that state takes. Without it all state is in memory.
	StateCache StateCache
	// SegmentCacheMiB bounds the copies of segments from S3 that a member keeps on local disk: 1024 by default. A negative one turns them off.
	SegmentCacheMiB int
	// TLS encrypts every connection. An empty config trusts the system's
	// authorities; one with a certificate gives mutual TLS.
	TLS *tls.Config
	// SASL logs in on every connection: see franz-go's packages plain, scram and oauth.
	SASL sasl.Mechanism
	// KafkaOptions go to every franz-go client that the runner makes. Those that
	// exactly-once depends on are overridden; do not name a group or topics.
	KafkaOptions []kgo.Opt
	// Slog or Logger gets the member's log. With neither, warnings and errors go to [slog.Default].
	Slog   *slog.Logger
	Logger *zap.Logger
	// LogRows lets the log, Status and errors quote rows and the errors of your own code, other than those of private nodes.
	LogRows bool

	// CommitInterval is the time between commits: 200 ms by default, and 1 s on S3.
	CommitInterval time.Duration
	// BarrierInterval is the time between epochs: a minute by default. A negative one turns them off.
	BarrierInterval time.Duration
	// BarrierTimeout is how long an epoch may take before it is published as partial: 2 minutes by default.
	BarrierTimeout time.Duration
	// SessionTimeout is how long a silent member keeps its partitions, and how
	// long a transaction may take: 15 s by default. A handover may take twice as
	// long, and a rebalance four times.
	SessionTimeout time.Duration

	// InstanceID makes the member static: when it stops, its partitions wait for it
	// until SessionTimeout. Each member needs an id of its own, the same at every start.
	InstanceID string
	// Standbys is how many other members keep a copy of each partition's state, ready to take
	// over after a crash. It needs a built-in store. The group goes by its members' largest.
	Standbys int
	// StartAt is where to begin inputs that the job has never read: the earliest record by default.
	StartAt Start

	// StopAtEnd makes Run read to the inputs' ends as they are when it starts, take an epoch and return.
	StopAtEnd bool
	// Drain is StopAtEnd that also closes every window, join and dedupe at the end.
	// Rows that come later for the time that was closed are late.
	Drain bool
	// FollowBarriers names a barrier group of a barrier-aware broker. The job
	// then takes that group's cuts as its epochs, and reads no further than the newest.
	FollowBarriers string
	// OnEpoch is called, on one goroutine, for each epoch that completes while Run runs.
	OnEpoch func(Epoch)

	// SkipLostInput goes on past unread input that retention has deleted, or that compaction
	// has removed before it is read again, in place of refusing.
	SkipLostInput bool
	// KeepExternalState accepts that a restore or a reset leaves the job's SQL
	// tables as they are, so that input which is read again changes them again.
	KeepExternalState bool
	// KeepOutput makes a restore leave the output as it is. Otherwise it puts keyed
	// output back as it stood at the epoch, for which the job must be allowed to read it.
	KeepOutput bool
	// AllowAtLeastOnce accepts a store of your own. State stays exact, but output
	// since the last snapshot is sent again after a crash.
	AllowAtLeastOnce bool
	// AllowStateLoss accepts [statestore.None] under a job that has state.
	AllowStateLoss bool
}

// StateCache is what statecache.Open returns.
type StateCache interface{ spill.Carrier }

var legalInstanceID = regexp.MustCompile(`^[a-zA-Z0-9._-]{0,249}$`)

func (c Config) check(plan *plan.Plan) error {
	if c.Store == nil {
		return errors.New("the job needs a Store: use statestore.NewFileColumnarStateStore, or statestore.None to keep nothing")
	}
	switch store := backend.Of(c.Store, nil).Traits(); {
	case c.CommitInterval < 0 || c.BarrierTimeout < 0 || c.SessionTimeout < 0:
		return errors.New("the commit interval, barrier timeout and session timeout cannot be negative")
	case c.Slog != nil && c.Logger != nil:
		return errors.New("the job has one log: set Slog or Logger, and not both")
	case c.Standbys < 0:
		return fmt.Errorf("the number of standbys cannot be negative, as %d is", c.Standbys)
	case !store.KeepsCommits && c.Standbys > 0:
		return errors.New("standbys follow the commits in a built-in store: give the job one, or run it without standbys")
	case !legalInstanceID.MatchString(c.InstanceID):
		return fmt.Errorf("an instance id has at most 249 letters, digits, dots, underscores and hyphens, unlike %q", c.InstanceID)
	case !store.KeepsCommits && len(plan.Repartitions) > 0:
		return fmt.Errorf("the job repartitions through topic %q, which needs a built-in store: give it one, or partition its input by the key and declare partitioned_by", plan.Repartitions[0])
	case !store.KeepsCommits && len(plan.WrittenTables()) > 0:
		return fmt.Errorf("the job writes table %q, which needs a built-in store to record the writes in: give it one", plan.WrittenTables()[0])
	case !store.KeepsCommits && c.StateCache != nil:
		return errors.New("state beyond memory needs a built-in store, since others take whole snapshots: give it one, or remove the limit")
	case c.Drain && (!store.KeepsEpochs || c.FollowBarriers != ""):
		return errors.New("a drain is done at an epoch of the job's own, so it needs a store and cannot follow a broker's barriers")
	case store.KeepsEpochs && !store.KeepsCommits && !c.AllowAtLeastOnce:
		return fmt.Errorf("a %T takes only whole snapshots, so output can repeat after a crash: set AllowAtLeastOnce to accept that, or use a built-in store", c.Store)
	case !store.KeepsEpochs && len(plan.Shapes()) > 0 && !c.AllowStateLoss:
		return errors.New("the job has state, and without a store it is lost at every rebalance and restart: give it a store, or accept that with --allow-state-loss (AllowStateLoss in Go)")
	case !store.KeepsEpochs && c.FollowBarriers != "":
		return errors.New("following a broker's barriers needs a store to save the epochs in")
	}
	return nil
}

func (c Config) logger() *zap.Logger {
	switch {
	case c.Logger != nil:
		return c.Logger
	case c.Slog != nil:
		return toslog.New(c.Slog, slog.LevelDebug)
	}
	return toslog.New(slog.Default(), slog.LevelWarn)
}

// settled fills in the defaults.
func (c Config) settled(plan *plan.Plan) job.Config {
	store := backend.Of(c.Store, nil)
	settled := job.Config{
		Plan: plan, Logger: c.logger(), Secrecy: plan.Secrecy(c.LogRows), Budget: spill.Of(c.StateCache), SegmentCacheMiB: c.SegmentCacheMiB,
		Brokers: c.Brokers, KafkaOptions: append(kafka.Secured(c.TLS, c.SASL), c.KafkaOptions...),
		InstanceID: c.InstanceID, Standbys: c.Standbys, StartAt: c.StartAt.position(),
		StopAtEnd: c.StopAtEnd || c.Drain, Drain: c.Drain, FollowBarriers: c.FollowBarriers,
		SkipLostInput: c.SkipLostInput, KeepExternalState: c.KeepExternalState, KeepOutput: c.KeepOutput,

		CommitInterval:  cmp.Or(c.CommitInterval, store.Engine().SuggestedCommitInterval()),
		BarrierInterval: cmp.Or(c.BarrierInterval, time.Minute),
		BarrierTimeout:  cmp.Or(c.BarrierTimeout, 2*time.Minute),
		SessionTimeout:  cmp.Or(c.SessionTimeout, 15*time.Second),
	}
	if !store.Traits().KeepsEpochs || c.FollowBarriers != "" {
		settled.BarrierInterval = -1
	}
	if c.OnEpoch != nil {
		settled.OnEpoch = func(verdict control.Verdict) { c.OnEpoch(Epoch(admin.EpochOf(verdict))) }
	}
	return settled
}

// Start is where a job begins an input partition that it has never read. It
// moves no partition that has a commit. The zero value is the earliest record.
type Start struct {
	// at is nil for the earliest.
	at *kafka.Position
}

// Latest begins after what is committed to a partition when a member first takes it.
func Latest() Start { return Start{new(kafka.Stable)} }

// AtTime begins at the first record stamped t or later, or as [Latest] does if there is none.
func AtTime(t time.Time) Start { return Start{new(kafka.Position(max(0, t.UnixMilli())))} }

func (s Start) position() kafka.Position { return *cmp.Or(s.at, new(kafka.Start)) }
