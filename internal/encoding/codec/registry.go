package codec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/internal/base/retry"
)

// Registry is a schema registry. Goroutines share it. An error that may pass is an Unavailable.
type Registry interface {
	// ByID takes the subject that the record's writer used, or none, since each context of a registry numbers its own schemas.
	ByID(ctx context.Context, id SchemaID, subject string) (Entry, error)
	// BySubject takes -1 for the latest version.
	BySubject(ctx context.Context, subject string, version int) (Entry, error)
	// Identify returns an entry with its id and version under a subject, which it joins if register is set.
	Identify(ctx context.Context, subject string, entry Entry, register bool) (Entry, error)
}

// SchemaID is how a record names its schema: by a GUID, or else by a number.
type SchemaID struct {
	Number int
	GUID   string
}

func (id SchemaID) String() string { return cmp.Or(id.GUID, strconv.Itoa(id.Number)) }

// ContextOf returns the start of a subject that names its context, such as ":.eu:", or nothing.
func ContextOf(subject string) string {
	if rest, found := strings.CutPrefix(subject, ":."); found {
		name, _, _ := strings.Cut(rest, ":")
		return ":." + name + ":"
	}
	return ""
}

// beside puts a subject that names no context into that of another.
func beside(other, subject string) string {
	if ContextOf(subject) != "" {
		return subject
	}
	return ContextOf(other) + subject
}

// Entry is a schema in a registry.
type Entry struct {
	// Subject, which may be empty, gives the context of Links.
	Subject     string
	ID, Version int
	Type, Text  string
	Links       []Link
}

// Link is an entry's reference to another.
type Link struct {
	Name, Subject string
	Version       int
}

// Unavailable is a registry's failure to answer. It says nothing of a record, so the caller tries again.
type Unavailable struct{ Cause error }

func (u Unavailable) Error() string { return "the schema registry is unavailable: " + u.Cause.Error() }
func (u Unavailable) Unwrap() error { return u.Cause }

// IsUnavailable reports whether an error is, or wraps, an Unavailable.
func IsUnavailable(err error) bool { return errors.As(err, &Unavailable{}) }

// Patiently sits out an outage of a few seconds, for a caller that a person waits for.
func Patiently(ctx context.Context, ask func() error) error {
	const maxAttempts = 6
	var backoff retry.Backoff
	for attempt := 1; ; attempt++ {
		if err := ask(); !IsUnavailable(err) || attempt == maxAttempts {
			return err
		}
		if err := retry.Sleep(ctx, backoff.Next()); err != nil {
			return err
		}
	}
}

// subject follows Confluent's naming strategies.
func (f *Format) subject(topic, record string) (string, error) {
	switch naming := cmp.Or(f.spec.SubjectNaming, "topic"); {
	case f.spec.Subject != "":
		return f.spec.Subject, nil
	case naming == "topic" && topic == "":
		return "", errors.New("there is no topic to name the subject for")
	case naming == "topic":
		return topic + "-" + f.role(), nil
	case record == "":
		return "", fmt.Errorf("subject_naming %s needs the record's full name: give it as message", naming)
	case naming == "record":
		return record, nil
	}
	return topic + "-" + record, nil
}

// writersSchema fetches the schema that a frame from a topic names.
func (f *Format) writersSchema(ctx context.Context, topic string, frame []byte) (Entry, error) {
	subject, _ := f.subject(topic, f.spec.Message) // One that cannot be named is left out.
	return f.registry.ByID(ctx, schemaID(frame), subject)
}

func (f *Format) loadSubject(env Environment) error {
	subject, err := f.subject(f.Topic, f.spec.Message)
	if err = cmp.Or(f.Check(), err); err != nil {
		return err
	}
	err = Patiently(env.Context, func() error {
		entry, err := f.registry.BySubject(env.Context, subject, cmp.Or(f.spec.Version, -1))
		f.id = entry.ID
		if err == nil {
			f.document, err = f.documentOf(env.Context, entry)
		}
		return err
	})
	f.document.Message = f.spec.Message
	if err == nil {
		f.schema, err = f.parse(f.document)
	}
	if err != nil {
		return fmt.Errorf("subject %q: %w", subject, err)
	}
	return nil
}

// documentOf fetches all that an entry refers to.
func (f *Format) documentOf(ctx context.Context, entry Entry) (Document, error) {
	if entry.Type != f.language.RegistryType {
		return Document{}, fmt.Errorf("its type is %s, and the format is %s", entry.Type, f.spec.Type)
	}
	document, fetched := Document{Text: entry.Text}, 0
	var follow func(Entry) error
	follow = func(from Entry) error {
		for _, link := range from.Links {
			if slices.ContainsFunc(document.References, func(r Reference) bool { return r.Name == link.Name }) {
				continue
			}
			fetched++
			if fetched > maxReferences {
				return errTooManyReferences
			}
			linked, err := f.registry.BySubject(ctx, beside(from.Subject, link.Subject), link.Version)
			if err != nil {
				return fmt.Errorf("its reference %s: %w", link.Name, err)
			}
			if err := follow(linked); err != nil {
				return err
			}
			document.References = append(document.References, Reference{link.Name, linked.Text})
		}
		return nil
	}
	err := follow(entry)
	return document, err
}

// identify finds a local schema's id. What it imports goes first, each under its own name, as Confluent's serializers do.
func (f *Format) identify(ctx context.Context, subject string, document Document) (id int, err error) {
	versions := map[string]int{}
	for i, r := range append(slices.Clip(document.References), Reference{subject, document.Text}) {
		entry := Entry{Type: f.language.RegistryType, Text: r.Text}
		imports, err := f.importsOf(r.Text)
		for _, name := range imports {
			entry.Links = append(entry.Links, Link{name, name, versions[name]})
		}
		if err == nil {
			entry, err = f.registry.Identify(ctx, beside(subject, r.Name), entry, !f.spec.NoRegister)
		}
		if err != nil {
			return 0, fmt.Errorf("subject %q: %w", r.Name, err)
		}
		versions[r.Name] = entry.Version
		if i == len(document.References) {
			id = entry.ID
		}
	}
	return id, nil
}
