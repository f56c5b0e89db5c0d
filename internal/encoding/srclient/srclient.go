// Package srclient is a schema registry over franz-go's client, with a cache.
package srclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/singleflight"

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
	client  *sr.Client
	mu      sync.Mutex
	cache   map[string]codec.Entry
	misses  misses
	flights singleflight.Group
}

// New wraps a client.
func New(client *sr.Client) *Registry {
	return &Registry{client: client, cache: map[string]codec.Entry{}}
}

type request func(context.Context) (sr.SubjectSchema, error)

func (r *Registry) cached(key string) (codec.Entry, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, found := r.cache[key]
	return entry, found
}

// ask remembers answers under a key that is not empty. Only the registry's own refusal is final.
func (r *Registry) ask(ctx context.Context, key string, request request) (codec.Entry, error) {
	entry, cached := r.cached(key)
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
	entry = codec.Entry{Subject: answer.Subject, ID: answer.ID, Version: answer.Version, Type: answer.Type.String(), Text: answer.Schema.Schema}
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

var errMissing = errors.New("the registry does not have it")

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
		return fmt.Errorf("%w: %.300s", errMissing, response.Message)
	case response.Method == http.MethodPost && (response.StatusCode == http.StatusConflict || response.StatusCode == http.StatusUnprocessableEntity):
		return fmt.Errorf("the registry refuses the schema: %.1000s. Write one that its earlier versions allow, or use another subject", response.Message)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return codec.Unavailable{Cause: fmt.Errorf("it answers %d to %s %s: check the credentials", response.StatusCode, response.Method, response.URL)}
	}
	return codec.Unavailable{Cause: fmt.Errorf("it answers %d to %s %s: %.200q", response.StatusCode, response.Method, response.URL, response.Raw)}
}

// ByID implements codec.Registry.
func (r *Registry) ByID(ctx context.Context, id codec.SchemaID, subject string) (codec.Entry, error) {
	if id.Number < 0 {
		return codec.Entry{}, errors.New("no schema has a negative id")
	}
	return r.await(ctx, fmt.Sprintf("id %s %s", id, subject), func(ctx context.Context) (answer sr.SubjectSchema, err error) {
		if id.GUID != "" {
			answer, err = r.client.SchemaByGUID(ctx, id.GUID)
			answer.Subject = subject // A GUID belongs to no one context.
			return answer, err
		}
		// The client's SchemaByID drops the subject of the answer, which says in what context the id was found.
		get := func(subject string) error {
			return r.client.Do(sr.WithParams(ctx, sr.Subject(subject)), http.MethodGet, fmt.Sprint("/schemas/ids/", id.Number), nil, &answer)
		}
		// A topic of several types has a subject for each, in one context.
		if err = get(subject); isNotFound(err) && codec.ContextOf(subject) != "" {
			err = get(codec.ContextOf(subject))
		}
		answer.ID, answer.Subject = id.Number, cmp.Or(answer.Subject, subject)
		return answer, err
	})
}

// BySubject implements codec.Registry.
func (r *Registry) BySubject(ctx context.Context, subject string, version int) (codec.Entry, error) {
	request := func(ctx context.Context) (sr.SubjectSchema, error) {
		return r.client.SchemaByVersion(ctx, subject, version)
	}
	if version < 0 {
		return r.ask(ctx, "", request)
	}
	// Old records still refer to versions that were deleted softly.
	return r.await(sr.WithParams(ctx, sr.ShowDeleted), fmt.Sprintf("version %d %s", version, subject), request)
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
