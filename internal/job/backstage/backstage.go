// Package backstage is what the packages that build on a runner need of it, and its users do not.
package backstage

import (
	"context"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// Runner is a runner.GroupRunner from within.
type Runner interface {
	Plan() *dataflow.Plan
	Logger() *zap.Logger
	Figures() meter.Figures
	// RunAt is Run for a member that answers queries at a URL.
	RunAt(ctx context.Context, url string) error
	// Running returns nil between sessions.
	Running() *Running
	// Import starts a job that has never run from the state that build gives, and takes its first epoch.
	Import(ctx context.Context, build func(*commit.Job) ([]commit.Whole, error)) (epoch int64, err error)
}

// Running is a member's present session.
type Running struct {
	// Counts are the partition counts of the topics that it reads.
	Counts   map[string]int32
	Timeline func() int64
	// View returns nil unless the partition is here and loaded.
	View   func(partition int32) *dataflow.View
	Routes func(context.Context) ([]kafka.Route, error)
}

// Handle lets a public type carry a Runner without showing it.
type Handle struct{ of Runner }

// NewHandle wraps a Runner.
func NewHandle(r Runner) Handle { return Handle{r} }

func (h Handle) runner() Runner { return h.of }

// Of returns the Runner in a value that embeds a Handle.
func Of(carrier interface{ runner() Runner }) Runner { return carrier.runner() }
