package segstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/base/frame"
)

// Verifier checks snapshots and changes nothing. It reads each segment once,
// however many snapshots list it. One goroutine at a time may use it.
type Verifier struct {
	// Store is for the caller's own reading: not even its listings change anything.
	Store *Store
	// Files and Bytes count the pointers and segments that have been read.
	Files, Bytes int64

	checkHeader func([]byte) error
	checkNode   func(Pieces) error
	partitions  map[int32]listing
	segments    map[string]checkedFile
}

type checkedFile struct {
	size   int64
	damage *FileError
}

// Checked is what a Verifier found of one snapshot.
type Checked struct {
	// Path is the pointer's, or a pattern for it if none is Found.
	Path  string
	Found bool
	// Header is nil if the pointer is damaged.
	Header []byte
	Damage []*FileError
}

// NewVerifier takes the checks for the bytes that the store cannot read itself.
func (s *Store) NewVerifier(checkHeader func([]byte) error, checkNode func(Pieces) error) *Verifier {
	reader := *s.WithCache(nil)
	if tidy, ok := s.bucket.(interface{ WithoutUpkeep() Bucket }); ok {
		reader.bucket = tidy.WithoutUpkeep()
	}
	return &Verifier{Store: &reader, checkHeader: checkHeader, checkNode: checkNode, segments: map[string]checkedFile{}}
}

// Partitions lists the store for Check, and returns the partitions that have snapshots, ascending.
func (v *Verifier) Partitions(ctx context.Context) ([]int32, error) {
	l, err := v.Store.scan(ctx, partitionsDir)
	v.partitions = l.byPartition()
	return slices.Sorted(maps.Keys(v.partitions)), err
}

// Check reads a snapshot through. Its error is never about damage.
func (v *Verifier) Check(ctx context.Context, partition int32, epoch int64) (Checked, error) {
	pointer, found := v.partitions[partition].winner(epoch)
	for {
		checked := Checked{Path: pointerFile{partition: partition, epoch: epoch, head: "*"}.path()}
		if found {
			var err error
			if checked, err = v.checkPointer(ctx, pointer); err != nil || len(checked.Damage) == 0 {
				return checked, err
			}
		}
		// A running job removes a pointer before what it lists, so it is damage only if the same pointer still stands.
		standing, stands, err := v.Store.findPointer(ctx, partition, epoch)
		if err != nil || stands == found && standing == pointer {
			return checked, err
		}
		pointer, found = standing, stands
	}
}

func (v *Verifier) checkPointer(ctx context.Context, pointer pointerFile) (Checked, error) {
	checked := Checked{Path: pointer.path(), Found: true}
	doc, damage, err := v.read(ctx, pointerFormat, checked.Path)
	if damage == nil && err == nil && len(doc.refs) > 0 && pointer.commit(doc).check() != nil {
		damage = v.Store.Damaged(checked.Path, corrupt("its segments do not end with its head"))
	}
	if damage != nil {
		checked.Damage = []*FileError{damage}
	}
	if damage != nil || err != nil {
		return checked, err
	}
	checked.Header = doc.header
	for _, ref := range doc.refs {
		path := segmentPath(pointer.partition, ref.Name)
		file, seen := v.segments[path]
		if !seen {
			segment, damage, err := v.read(ctx, segmentFormat, path)
			if err != nil {
				return checked, err
			}
			file = checkedFile{segment.size, damage}
			v.segments[path] = file
		}
		if file.damage != nil {
			checked.Damage = append(checked.Damage, file.damage)
		} else if err := ref.checkSize(file.size); err != nil {
			checked.Damage = append(checked.Damage, v.Store.Damaged(path, err))
		}
	}
	return checked, nil
}

// read also puts the header of a snapshot that was saved whole where a commit's is.
func (v *Verifier) read(ctx context.Context, format frame.Format, path string) (doc document, damage *FileError, err error) {
	var saved []byte
	doc, found, err := v.Store.scanFile(ctx, format, path, &scanner{visit: func(node string, pieces Pieces) error {
		if node == HeaderKey {
			return pieces(func(piece []byte) error { saved = append(saved, piece...); return nil })
		}
		if err := v.checkNode(pieces); err != nil {
			return fmt.Errorf("node %q: %w", node, err)
		}
		return nil
	}})
	if saved != nil {
		doc.header = saved
	}
	switch fault, inNode := errors.AsType[visitError](err); {
	case ctx.Err() != nil:
		return doc, nil, ctx.Err()
	case inNode:
		// A flipped bit is best reported as what it is.
		if doc, found, err = v.Store.getManifest(ctx, format, path); err == nil {
			err = v.Store.Damaged(path, fault.error)
		}
	case found && !isMerged(path):
		if fault := v.checkHeader(doc.header); fault != nil {
			err = v.Store.Damaged(path, fault)
		}
	case !found && err == nil:
		err = v.Store.Damaged(path, corrupt("the %s is missing", format.Name))
	}
	if found {
		v.Files, v.Bytes = v.Files+1, v.Bytes+doc.size
	}
	damage, err = AsDamage(err)
	return doc, damage, err
}

// Damaged blames a file for a fault in what it holds.
func (s *Store) Damaged(path string, fault error) *FileError {
	if !unreadable(fault) {
		fault = fmt.Errorf("%w: %w", frame.ErrCorrupt, fault)
	}
	return &FileError{Path: path, Err: fault, action: "read", store: s.String()}
}

// AsDamage tells a damaged file from any other failure. A whole file of a newer version is not damage.
func AsDamage(err error) (damage *FileError, other error) {
	if damage, ok := errors.AsType[*FileError](err); ok && errors.Is(err, frame.ErrCorrupt) {
		return damage, nil
	}
	return nil, err
}
