package codec

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// firstScratchID is above any id or version that a real registry reaches.
const firstScratchID = 1 << 30

// Scratch is a registry for a trial. It reads from Real, which may be nil, and keeps what is registered to itself.
type Scratch struct {
	Real Registry

	mu      sync.Mutex
	entries []Entry
}

// ByID implements Registry.
func (s *Scratch) ByID(ctx context.Context, id SchemaID, subject string) (Entry, error) {
	if entry, ok := s.own(id.Number); ok {
		return entry, nil
	}
	if s.Real == nil {
		return Entry{}, fmt.Errorf("no schema has id %s", id)
	}
	return s.Real.ByID(ctx, id, subject)
}

// BySubject implements Registry.
func (s *Scratch) BySubject(ctx context.Context, subject string, version int) (Entry, error) {
	if entry, ok := s.own(version); ok {
		return entry, nil
	}
	if s.Real == nil {
		return Entry{}, errNoSubjects
	}
	return s.Real.BySubject(ctx, subject, version)
}

var errNoSubjects = errors.New("there is no registry to ask: give --schema-registry URL, a schema file or columns")

func (s *Scratch) own(id int) (Entry, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id -= firstScratchID
	if id >= 0 && id < len(s.entries) {
		return s.entries[id], true
	}
	return Entry{}, false
}

// Identify implements Registry. An entry's version is its id.
func (s *Scratch) Identify(_ context.Context, _ string, entry Entry, _ bool) (Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.entries, func(e Entry) bool { return e.Text == entry.Text && slices.Equal(e.Links, entry.Links) })
	if at < 0 {
		at = len(s.entries)
		entry.ID, entry.Version = firstScratchID+at, firstScratchID+at
		s.entries = append(s.entries, entry)
	}
	return s.entries[at], nil
}
