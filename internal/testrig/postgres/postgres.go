//go:build unix

// Package postgres runs PostgreSQL on loopback, as a real database for tests.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver pgx
)

// untilStdinCloses runs its arguments, and shuts them down at once when the pipe
// from the parent closes, as it does however the parent ends.
const untilStdinCloses = `exec 3<&0; (read -r _ <&3; kill -QUIT $$) & exec "$@"`

// nobody runs the server for root, which it refuses to run as.
const nobody = 65534

// Server is a running PostgreSQL with one empty database, whose changes can be captured.
type Server struct {
	// URL is for sql.Open with the driver pgx.
	URL string

	bin, dir, port string
	lifeline       io.Closer
	process        *exec.Cmd
}

// Start returns once the server answers. It runs the initdb and postgres that are on PATH, or Debian's.
func Start(ctx context.Context) (_ *Server, err error) {
	s := &Server{}
	if s.bin, err = findPrograms(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "varve-postgres-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if os.Geteuid() == 0 {
		if err := os.Chown(s.dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	if said, err := s.command(filepath.Join(s.bin, "initdb"), "--no-sync", "--auth=trust", "--username=varve", "--encoding=UTF8", "--locale=C", s.dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w: %s", err, said)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	s.URL = "postgres://varve@127.0.0.1:" + s.port + "/postgres?sslmode=disable"
	return s, errors.Join(listener.Close(), s.Resume(ctx))
}

func findPrograms() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is well formed
	if len(found) == 0 {
		return "", errors.New("PostgreSQL is not installed: install Debian's package postgresql, or put initdb on PATH")
	}
	return filepath.Dir(found[len(found)-1]), nil
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.Dir, command.SysProcAttr = s.dir, (&syscall.SysProcAttr{Setpgid: true})
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return command
}

// Resume starts a server that has crashed.
func (s *Server) Resume(ctx context.Context) (err error) {
	process := s.command("sh", "-c", untilStdinCloses, "sh", filepath.Join(s.bin, "postgres"), "-D", s.dir, "-h", "127.0.0.1", "-p", s.port, "-k", "", "-F", "-c", "wal_level=logical")
	if s.lifeline, err = process.StdinPipe(); err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	s.process = process
	db, err := sql.Open("pgx", s.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for err = db.PingContext(ctx); err != nil && ctx.Err() == nil; err = db.PingContext(ctx) {
		time.Sleep(20 * time.Millisecond)
	}
	return err
}

// Crash ends the server with no checkpoint.
func (s *Server) Crash() {
	if s.process != nil {
		_, _ = s.lifeline.Close(), s.process.Wait() // it ends by a signal
		s.process = nil
	}
}

// Close ends the server and removes its data.
func (s *Server) Close() {
	s.Crash()
	_ = os.RemoveAll(s.dir) // it is in the system's temporary folder
}
