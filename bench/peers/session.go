package main

import (
	"context"
	"os"
	"path/filepath"
)

// session is an engine's process, and the folder that outlives it.
type session struct {
	*process
	setup
	dir string
}

func (h *harness) open(s setup) (*session, error) {
	dir, err := os.MkdirTemp("", "varve-peers-")
	return &session{setup: s, dir: dir}, err
}

// restart kills the process and loses its local files, as the loss of a machine would.
func (h *harness) restart(ctx context.Context, s *session) (err error) {
	if s.process != nil {
		s.kill()
	}
	if err := os.RemoveAll(filepath.Join(s.dir, "local")); err != nil {
		return err
	}
	s.process, err = h.start(ctx, s.setup, s.dir)
	return err
}

func (s *session) close() {
	if s.process != nil {
		s.kill()
	}
	_ = os.RemoveAll(s.dir) // a leftover temporary folder harms nothing
}
