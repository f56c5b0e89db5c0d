package dataflow

import (
	"context"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

// Option changes a definition just before it is compiled. The zero value changes nothing.
type Option struct{ apply func(*Definition) }

// NewOption wraps a change.
func NewOption(apply func(*Definition)) Option { return Option{apply} }

// Configure applies options in order.
func Configure(job *Definition, options []Option) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(job)
		}
	}
}

// UseRegistry gives a job its schema registry. Ctx bounds what is asked while the job is built.
func UseRegistry(ctx context.Context, registry codec.Registry) Option {
	return Option{func(job *Definition) { job.Formats.Context, job.Formats.Registry = ctx, registry }}
}
