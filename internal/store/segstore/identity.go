package segstore

import "context"

// Identity ties a store to one job.
type Identity struct {
	Group string `json:"group"`
	ID    string `json:"id"`
}

// Identity returns the job that the store belongs to, if any.
func (s *Store) Identity(ctx context.Context) (Identity, bool, error) {
	var identity Identity
	found, err := s.getRecord(ctx, identityFormat, identityPath, &identity)
	return identity, found, err
}

// SetIdentity replaces the store's identity.
func (s *Store) SetIdentity(ctx context.Context, identity Identity) error {
	return s.putRecord(ctx, identityFormat, identityPath, identity)
}

// HasWork reports whether any partition has a segment or a snapshot.
func (s *Store) HasWork(ctx context.Context) (bool, error) {
	l, err := s.scan(ctx, partitionsDir)
	return !l.empty(), err
}

// Wipe deletes the store's own files. Whatever points goes before its target
// and the identity goes last, so an interrupted Wipe can be run again.
func (s *Store) Wipe(ctx context.Context) error {
	complete, err := s.CompleteEpochs(ctx)
	if err != nil {
		return err
	}
	l, err := s.scan(ctx, partitionsDir)
	if err != nil {
		return err
	}
	leases, err := s.leaseFiles(ctx)
	if err != nil {
		return err
	}
	marks, err := s.retiredMarks(ctx)
	if err != nil {
		return err
	}
	pins, err := s.pinFiles(ctx)
	if err != nil {
		return err
	}
	timelines, err := s.timelines(ctx)
	if err != nil {
		return err
	}
	var paths []string
	for _, pin := range pins {
		paths = append(paths, pin.path())
	}
	for _, epoch := range complete {
		paths = append(paths, CompletePath(epoch))
	}
	for _, number := range timelines {
		paths = append(paths, timelinePath(number))
	}
	paths = append(paths, pointerPaths(l.pointers)...)
	for _, segment := range l.segments {
		paths = append(paths, segmentPath(segment.partition, segment.name))
	}
	for _, lease := range leases {
		paths = append(paths, leasePath(lease.id, lease.kind))
	}
	for _, mark := range marks {
		paths = append(paths, mark.path())
	}
	return s.remove(ctx, append(paths, retentionPath, identityPath)...)
}
