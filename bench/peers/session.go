package main

import (
	"context"
	"errors"
	"math"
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

// restart kills the process and loses its local files, as the loss of a machine would. A new JVM is warmed.
func (h *harness) restart(ctx context.Context, s *session, t trial) (err error) {
	if s.process != nil {
		s.kill()
	}
	if err := os.RemoveAll(filepath.Join(s.dir, "local")); err != nil {
		return err
	}
	if s.process, err = h.start(ctx, s.setup, s.dir); err != nil || !onJVM(s.engine) {
		return err
	}
	job, _, err := h.runOnce(ctx, s.process, t.job(), t.warmUp, math.Inf(1))
	return errors.Join(err, h.deleteTopics(ctx, job))
}

func (s *session) close() {
	if s.process != nil {
		s.kill()
	}
	_ = os.RemoveAll(s.dir) // a leftover temporary folder harms nothing
}
