// Package srclient is a schema registry over franz-go's client, with a cache.
package srclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

const (
	requestTimeout = 10 * time.Second
	maxCached      = 4096
)

// The registry's own codes for what it does not have. A bare 404 may come from a proxy or a wrong URL.
const subjectNotFound, versionNotFound, schemaNotFound = 40401, 40402, 40403

// Registry implements codec.Registry.
type Registry struct {
	client *sr.Client
	mu     sync.Mutex
	cache  map[string]codec.Entry
}

// New wraps a client.
func New(client *sr.Client) *Registry {
	return &Registry{client: client, cache: map[string]codec.Entry{}}
}

// ask remembers answers under a key that is not empty. Only the registry's own refusal is final.
func (r *Registry) ask(ctx context.Context, key string, request func(context.Context) (sr.SubjectSchema, error)) (codec.Entry, error) {
	r.mu.Lock()
	entry, cached := r.cache[key]
	r.mu.Unlock()
	if cached {
		return entry, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := request(ctx)
	if err != nil {
		return entry, classify(err)
	}
	if answer.Schema.Schema == "" {
		return entry, codec.Unavailable{Cause: errors.New("its answer holds no schema: check the URL")}
	}
	entry = codec.Entry{ID: answer.ID, Version: answer.Version, Type: answer.Type.String(), Text: answer.Schema.Schema}
	for _, reference := range answer.References {
		entry.Links = append(entry.Links, codec.Link(reference))
	}
	if key != "" {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.cache) == maxCached {
			clear(r.cache)
		}
		r.cache[key] = entry
	}
	return entry, nil
}

func isNotFound(err error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && response.ErrorCode >= subjectNotFound && response.ErrorCode <= schemaNotFound
}

func classify(err error) error {
	response, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case !answered:
		return codec.Unavailable{Cause: err}
	case isNotFound(err):
		return fmt.Errorf("the registry does not have it: %.300s", response.Message)
	case response.Method == http.MethodPost && (response.StatusCode == http.StatusConflict || response.StatusCode == http.StatusUnprocessableEntity):
		return fmt.Errorf("the registry refuses the schema: %.1000s. Write one that its earlier versions allow, or use another subject", response.Message)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return codec.Unavailable{Cause: fmt.Errorf("it answers %d to %s %s: check the credentials", response.StatusCode, response.Method, response.URL)}
	}
	return codec.Unavailable{Cause: fmt.Errorf("it answers %d to %s %s: %.200q", response.StatusCode, response.Method, response.URL, response.Raw)}
}

// ByID implements codec.Registry.
func (r *Registry) ByID(ctx context.Context, id int) (codec.Entry, error) {
	if id < 0 {
		return codec.Entry{}, errors.New("no schema has a negative id")
	}
	return r.ask(ctx, fmt.Sprint("id ", id), func(ctx context.Context) (sr.SubjectSchema, error) {
		schema, err := r.client.SchemaByID(ctx, id)
		return sr.SubjectSchema{ID: id, Schema: schema}, err
	})
}

// BySubject implements codec.Registry.
func (r *Registry) BySubject(ctx context.Context, subject string, version int) (codec.Entry, error) {
	key := ""
	if version > 0 {
		// Old records still refer to versions that were deleted softly.
		key, ctx = fmt.Sprintf("version %d %s", version, subject), sr.WithParams(ctx, sr.ShowDeleted)
	}
	return r.ask(ctx, key, func(ctx context.Context) (sr.SubjectSchema, error) {
		return r.client.SchemaByVersion(ctx, subject, version)
	})
}

// Identify implements codec.Registry. It looks before it registers, which takes no right to write.
func (r *Registry) Identify(ctx context.Context, subject string, entry codec.Entry, register bool) (codec.Entry, error) {
	schema := sr.Schema{Schema: entry.Text}
	if err := schema.Type.UnmarshalText([]byte(entry.Type)); err != nil {
		return entry, err
	}
	for _, link := range entry.Links {
		schema.References = append(schema.References, sr.SchemaReference(link))
	}
	return r.ask(ctx, fmt.Sprintf("schema %q %v", subject, entry), func(ctx context.Context) (sr.SubjectSchema, error) {
		found, err := r.client.LookupSchema(ctx, subject, schema)
		if !isNotFound(err) || !register {
			return found, err
		}
		if _, err := r.client.RegisterSchema(ctx, subject, schema, -1, -1); err != nil {
			return found, err
		}
		if found, err = r.client.LookupSchema(ctx, subject, schema); isNotFound(err) {
			err = errors.New("it does not yet show the schema that it has registered")
		}
		return found, err
	})
}
