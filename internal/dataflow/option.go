// Package dataflow holds the engine's types that public ones are made of. The API's baseline ties them to this path.
package dataflow

import (
	"context"

	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// Option changes a definition just before it is compiled. The zero value changes nothing.
type Option struct{ apply func(*plan.Definition) }

// NewOption wraps a change.
func NewOption(apply func(*plan.Definition)) Option { return Option{apply} }

// Configure applies options in order.
func Configure(job *plan.Definition, options []Option) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(job)
		}
	}
}

// UseRegistry gives a job its schema registry. Ctx bounds what is asked while the job is built.
func UseRegistry(ctx context.Context, registry codec.Registry) Option {
	return Option{func(job *plan.Definition) { job.Formats.Context, job.Formats.Registry = ctx, registry }}
}

// Handle lets a public type carry a plan without showing it.
type Handle struct{ compiled *plan.Plan }

// NewHandle wraps a plan.
func NewHandle(plan *plan.Plan) Handle { return Handle{plan} }

func (h Handle) plan() *plan.Plan { return h.compiled }

// PlanOf returns the plan in a value that embeds a Handle.
func PlanOf(carrier interface{ plan() *plan.Plan }) *plan.Plan { return carrier.plan() }

// AsTrial makes the job a Trial.
func AsTrial() Option { return Option{func(job *plan.Definition) { job.Trial = true }} }
