package dataflow

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// Formats are how a topic's records are spelt. Key is nil when a source declares none, or a sink writes none.
type Formats struct {
	Value, Key *codec.Format
	setting
}

// setting is what the compiler tells a source or a sink before it describes itself.
type setting struct {
	env  codec.Environment
	name string
}

type formatted interface{ formats() *Formats }

var illegalInSchemaName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// schemaName gives a derived schema a name that every language allows.
func schemaName(job, node string) string {
	legal := func(name string) string {
		if name == "" || name[0] <= '9' {
			name = "_" + name
		}
		return illegalInSchemaName.ReplaceAllString(name, "_")
	}
	return legal(job) + "." + legal(node)
}

// resolve returns nil after reporting a problem.
func (s setting) resolve(spec codec.Spec, part codec.Part, report reporter) *codec.Format {
	key := "format"
	if part.Name = s.name; part.IsKey {
		key, part.Name = "key_format", s.name+"_key"
	}
	format, err := codec.Resolve(s.env, spec, part)
	if err != nil {
		report.at(key).errorf("%v", err)
		return nil
	}
	return format
}

// FormatsOf returns the formats of the first source or sink that has a topic.
func (p *Plan) FormatsOf(topic string) Formats {
	for _, n := range p.Nodes() {
		if slices.Contains(n.Topics, topic) {
			return n.Formats
		}
	}
	return Formats{}
}

// CheckFormats finds out at the start what the first record would: that a registry
// is missing, or refuses a sink's schema. An outage is left for that record to wait out.
func (p *Plan) CheckFormats(ctx context.Context) error {
	for _, n := range p.Nodes() {
		for _, format := range []*codec.Format{n.Formats.Value, n.Formats.Key} {
			if err := checkFormat(ctx, format); err != nil && !codec.IsUnavailable(err) {
				return fmt.Errorf("node %q: %w", n.Name, err)
			}
		}
	}
	return nil
}

func checkFormat(ctx context.Context, format *codec.Format) error {
	if format == nil {
		return nil
	}
	if !format.Written {
		return format.Check()
	}
	writer, err := format.NewWriter()
	if err != nil {
		return err
	}
	return writer.Prepare(ctx)
}

// retry calls again for as long as its error is one that passes, and returns the last.
func (s *site) retry(cause error, passes func(error) bool, again func() error) (last, stopped error) {
	ctx := s.partition.ctx
	backoff := retry.Backoff{First: 10 * time.Millisecond}
	for passes(cause) {
		delay := backoff.Next()
		s.partition.env.retrying(s.Name, delay, cause)
		if retry.Sleep(ctx, delay) != nil {
			return cause, ctx.Err()
		}
		cause = again()
	}
	if cause != nil {
		return cause, ctx.Err()
	}
	return nil, nil
}
