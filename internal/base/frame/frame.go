// Package frame is the envelope around everything that Varve stores: a magic
// number, a format version, a length, the body and a CRC-32C.
package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	versionOffset = 4
	lengthOffset  = 6
	bodyOffset    = 14
	checksumBytes = 4
)

var (
	// ErrCorrupt marks stored data that is damaged or missing. Trying again does not help.
	ErrCorrupt = errors.New("corrupt state")
	// ErrNewer marks whole data that a later release wrote.
	ErrNewer = errors.New("written by a newer Varve")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Format is one kind of stored thing. Name appears in errors only.
type Format struct {
	Name    string
	Magic   [4]byte
	Version uint16
}

// Append adds one frame to dst. The body function appends to the slice that it
// is given, so the body is never copied. On error, dst comes back as it was.
func (f Format) Append(dst []byte, body func(dst []byte) ([]byte, error)) ([]byte, error) {
	start := len(dst)
	out := append(dst, f.Magic[:]...)
	out = binary.BigEndian.AppendUint16(out, f.Version)
	out = binary.BigEndian.AppendUint64(out, 0)
	out, err := body(out)
	if err != nil {
		return dst, err
	}
	length := len(out) - start - bodyOffset
	if length < 0 {
		return dst, fmt.Errorf("write %s: the body function must append to the slice it is given", f.Name)
	}
	binary.BigEndian.PutUint64(out[start+lengthOffset:], uint64(length))
	return binary.BigEndian.AppendUint32(out, crc32.Checksum(out[start:], castagnoli)), nil
}

// Envelope returns what goes before and after a body that is too large to hold. It reads the body through.
func (f Format) Envelope(length int64, body io.Reader) (start, end []byte, err error) {
	start = binary.BigEndian.AppendUint16(append(start, f.Magic[:]...), f.Version)
	start = binary.BigEndian.AppendUint64(start, uint64(length))
	sum := crc32.New(castagnoli)
	_, _ = sum.Write(start) // a hash takes everything
	_, err = io.CopyN(sum, body, length)
	return start, sum.Sum(nil), err
}

// IsWhole reports whether data is as long as its first frame says. Next judges the rest.
func IsWhole(data []byte) bool {
	return len(data) >= bodyOffset+checksumBytes && binary.BigEndian.Uint64(data[lengthOffset:]) <= uint64(len(data)-bodyOffset-checksumBytes)
}

// Stream is Next for a source that is one frame and too large to hold. It passes the body to
// read, and only then knows whether that was sound: believe nothing until it returns nil.
func (f Format) Stream(source io.Reader, read func(body io.Reader) error) error {
	sum, start := crc32.New(castagnoli), make([]byte, bodyOffset)
	summed := io.TeeReader(source, sum)
	if _, err := io.ReadFull(summed, start); err != nil {
		return f.CutShort(err)
	}
	body := io.LimitReader(summed, int64(binary.BigEndian.Uint64(start[lengthOffset:])))
	// As in Next, damage must not pass for a newer version.
	var unfit error
	if [4]byte(start) != f.Magic || binary.BigEndian.Uint16(start[versionOffset:]) > f.Version {
		empty, _ := Format{Magic: [4]byte(start), Version: binary.BigEndian.Uint16(start[versionOffset:])}.Append(nil, func(dst []byte) ([]byte, error) { return dst, nil })
		_, _, unfit = f.Next(empty)
	} else if err := read(body); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, body); err != nil {
		return err
	}
	if _, err := io.ReadFull(source, start[:checksumBytes]); err != nil {
		return f.CutShort(err)
	}
	if sum.Sum32() != binary.BigEndian.Uint32(start) {
		return fmt.Errorf("%w: %s fails its checksum", ErrCorrupt, f.Name)
	}
	return unfit
}

// Remaining returns how many bytes a frame claims to have left, given the body that Stream passed.
func Remaining(body io.Reader) int64 { return body.(*io.LimitedReader).N + checksumBytes }

// CutShort takes an early end of a stream for damage, and leaves other errors as they are.
func (f Format) CutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: %s is cut short", ErrCorrupt, f.Name)
	}
	return err
}

// Next checks the first frame of data and returns its body and what follows
// the frame. Both alias data. Versions up to f.Version are accepted.
func (f Format) Next(data []byte) (body, rest []byte, err error) {
	if len(data) < bodyOffset+checksumBytes {
		return nil, nil, fmt.Errorf("%w: %s is cut short at %d bytes", ErrCorrupt, f.Name, len(data))
	}
	if magic := [4]byte(data); magic != f.Magic {
		return nil, nil, fmt.Errorf("%w: %s starts with %q, not %q", ErrCorrupt, f.Name, magic[:], f.Magic[:])
	}
	length := binary.BigEndian.Uint64(data[lengthOffset:])
	if present := uint64(len(data) - bodyOffset - checksumBytes); length > present {
		return nil, nil, fmt.Errorf("%w: %s is cut short at %d of %d body bytes", ErrCorrupt, f.Name, present, length)
	}
	end := bodyOffset + int(length)
	if crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return nil, nil, fmt.Errorf("%w: %s fails its checksum", ErrCorrupt, f.Name)
	}
	// The envelope is the same in every version. Checking it first keeps a
	// flipped bit in the version from being reported as a reason to upgrade.
	if version := binary.BigEndian.Uint16(data[versionOffset:]); version > f.Version {
		return nil, nil, fmt.Errorf("%w: %s has format version %d and this build reads up to version %d; upgrade Varve",
			ErrNewer, f.Name, version, f.Version)
	}
	return data[bodyOffset:end:end], data[end+checksumBytes:], nil
}
