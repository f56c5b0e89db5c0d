package spill

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// heldBytes is how much a spool keeps out of its file.
	heldBytes  = 64 << 10
	pieceBytes = 1 << 20
)

// Spool holds bytes that may be too many for memory. Its file has no name, so no crash leaves it behind.
type Spool struct {
	dir     string
	file    file
	written int64
	held    []byte // the bytes after those written
}

type file interface {
	io.WriteCloser
	io.ReaderAt
}

// NewSpool returns an empty spool, which stays in memory if dir is empty.
func NewSpool(dir string) *Spool { return &Spool{dir: dir} }

// Size returns the number of bytes.
func (s *Spool) Size() int64 { return s.written + int64(len(s.held)) }

// Write adds bytes. After an error the spool is of no more use.
func (s *Spool) Write(data []byte) (int, error) {
	if len(s.held)+len(data) <= heldBytes {
		s.held = append(s.held, data...)
		return len(data), nil
	}
	if err := s.writeOut(s.held, data); err != nil {
		return 0, Failure(s.dir, err)
	}
	s.held = s.held[:0]
	return len(data), nil
}

func (s *Spool) writeOut(pieces ...[]byte) error {
	if s.file == nil && s.dir == "" {
		s.file = new(memoryFile)
	} else if s.file == nil {
		onDisk, err := os.CreateTemp(s.dir, "spool-")
		if err != nil {
			return err
		}
		s.file = onDisk
		if err := os.Remove(onDisk.Name()); err != nil {
			return err
		}
	}
	for _, piece := range pieces {
		if _, err := s.file.Write(piece); err != nil {
			return err
		}
		s.written += int64(len(piece))
	}
	return nil
}

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(into []byte, at int64) (n int, err error) {
	if at < s.written {
		if n, err = s.file.ReadAt(into[:min(int64(len(into)), s.written-at)], at); err != nil {
			return n, Failure(s.dir, err)
		}
	}
	if n == len(into) {
		return n, nil
	}
	more, err := bytes.NewReader(s.held).ReadAt(into[n:], at+int64(n)-s.written)
	return n + more, err
}

// Reader reads the bytes that the spool has now.
func (s *Spool) Reader() *io.SectionReader { return io.NewSectionReader(s, 0, s.Size()) }

// Each gives the bytes in pieces, which are valid during the call.
func (s *Spool) Each(each func([]byte) error) error {
	buffer := make([]byte, min(s.written, pieceBytes))
	for at := int64(0); at < s.written; at += pieceBytes {
		piece := buffer[:min(s.written-at, pieceBytes)]
		if _, err := s.ReadAt(piece, at); err != nil {
			return err
		}
		if err := each(piece); err != nil {
			return err
		}
	}
	for piece := range slices.Chunk(s.held, pieceBytes) {
		if err := each(piece); err != nil {
			return err
		}
	}
	return nil
}

// Bytes returns them all, and may share the spool's memory.
func (s *Spool) Bytes() ([]byte, error) {
	if s.written == 0 {
		return s.held, nil
	}
	all := make([]byte, s.Size())
	_, err := s.ReadAt(all, 0)
	return all, err
}

// Close frees the bytes. It may be called again, or on nil.
func (s *Spool) Close() {
	if s != nil && s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
	}
	if s != nil {
		*s = Spool{dir: s.dir}
	}
}

// Failure says that the local disk failed, which costs nothing that was committed.
func Failure(dir string, cause error) error {
	return fmt.Errorf("the state cache in %s failed: %w. The committed state is whole: free space there, or give --state-cache another folder, and start again", dir, cause)
}
