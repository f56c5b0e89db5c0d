package segstore

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/internal/base/frame"
)

// A pin excludes a reclaimer as a lease does (see retire.go). It is written under
// a lease, so even one whose writer died holds an epoch that nobody is deleting.
// Only its file's name is read, so damage cannot end it.

// Latest stands for the newest complete epoch that the job's state descends from, wherever a name can.
const Latest = "latest"

var (
	pinFormat = frame.Format{Name: "pin", Magic: [4]byte{'V', 'P', 'I', 'N'}, Version: 1}
	// The first letter tells a name from a number and from a time.
	legalPinName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]{0,63}$`)
)

// Pin is a name that keeps an epoch outside retention.
type Pin struct {
	Name  string
	Epoch int64
}

type pinFile struct {
	Pin
	id string
}

type pinRecord struct {
	Holder string `json:"holder"`
	AtMs   int64  `json:"at_ms"`
}

func (f pinFile) path() string { return pinsDir + formatNumber(f.Epoch) + "-" + f.id + "." + f.Name }

// CheckPinName refuses what cannot name an epoch.
func CheckPinName(name string) error {
	if !legalPinName.MatchString(name) || name == Latest {
		return fmt.Errorf("%.100q cannot name an epoch: use up to 64 letters, digits, '.', '_' and '-', starting with a letter, and not %s", name, Latest)
	}
	return nil
}

// IsEpochText reports whether text is an epoch's number, Latest, or a possible name.
func IsEpochText(text string) bool {
	number, err := strconv.ParseInt(text, 10, 64)
	return err == nil && number >= 0 || legalPinName.MatchString(text)
}

func (s *Store) pinFiles(ctx context.Context) ([]pinFile, error) {
	return listParsed(ctx, s, pinsDir, func(file string) (pinFile, bool) {
		epoch, rest, numbered := cutNumber(file)
		id, name, _ := strings.Cut(rest, ".")
		return pinFile{Pin{name, epoch}, id}, numbered && validID(id) && CheckPinName(name) == nil
	})
}

func (s *Store) pinsNamed(ctx context.Context, name string) ([]pinFile, error) {
	files, err := s.pinFiles(ctx)
	return slices.DeleteFunc(files, func(f pinFile) bool { return f.Name != name }), err
}

func (s *Store) isPinned(ctx context.Context, epoch int64) (bool, error) {
	files, err := s.pinFiles(ctx)
	return holds(files, epoch), err
}

func holds(pins []pinFile, epoch int64) bool {
	return slices.ContainsFunc(pins, func(f pinFile) bool { return f.Epoch == epoch })
}

// unpinned returns the epochs that retention counts.
func unpinned(epochs []int64, pins []pinFile) []int64 {
	return slices.DeleteFunc(slices.Clone(epochs), func(epoch int64) bool { return holds(pins, epoch) })
}

// Pins returns the pins, by epoch.
func (s *Store) Pins(ctx context.Context) ([]Pin, error) {
	files, err := s.pinFiles(ctx)
	pins := make([]Pin, len(files))
	for i, file := range files {
		pins[i] = file.Pin
	}
	return pins, err
}

// Pin keeps an epoch until Unpin. Under a runner it must be complete.
func (s *Store) Pin(ctx context.Context, name string, epoch int64) (err error) {
	if err := CheckPinName(name); err != nil {
		return err
	}
	id, err := s.newID()
	if err != nil {
		return err
	}
	lease, err := s.Retain(ctx, epoch)
	if err != nil {
		return err
	}
	defer lease.Close() // one that is left lapses
	own := pinFile{Pin{name, epoch}, id}
	if err := s.checkMayPin(ctx, own); err != nil {
		return err
	}
	// Of two that write and then look, at least one sees the other: a rival for the name, or a reclaimer.
	if err = s.putRecord(ctx, pinFormat, own.path(), pinRecord{s.opts.Holder, s.opts.Now().UnixMilli()}); err == nil {
		err = s.checkMayPin(ctx, own)
	}
	if err != nil {
		cleanup, cancel := cleanupContext(ctx)
		defer cancel()
		return errors.Join(err, s.remove(cleanup, own.path()))
	}
	return nil
}

func (s *Store) checkMayPin(ctx context.Context, own pinFile) error {
	named, err := s.pinsNamed(ctx, own.Name)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(named, func(f pinFile) bool { return f != own }); at >= 0 {
		return fmt.Errorf("the name %q is in use, for epoch %d: choose another, or `unpin` it first", own.Name, named[at].Epoch)
	}
	if retiring, err := s.isRetiring(ctx, own.Epoch); err != nil {
		return err
	} else if retiring {
		return s.notRetained(own.Epoch, "retention is removing it")
	}
	_, owned, err := s.Identity(ctx)
	switch {
	case err != nil:
		return err
	case !owned:
		return s.checkStored(ctx, own.Epoch)
	}
	_, complete, err := s.getComplete(ctx, own.Epoch)
	if err == nil && !complete {
		return s.notRetained(own.Epoch, "it is partial, or not complete yet")
	}
	return err
}

// Unpin gives the epoch of that name back to retention.
func (s *Store) Unpin(ctx context.Context, name string) error {
	named, err := s.pinsNamed(ctx, name)
	if err == nil && len(named) == 0 {
		return s.noSuchPin(name)
	}
	for i := 0; i < len(named) && err == nil; i++ {
		err = s.remove(ctx, named[i].path())
	}
	return err
}

func (s *Store) noSuchPin(name string) error {
	return fmt.Errorf("an epoch named %.100q is %w in store %s: `epochs` lists the names", name, ErrNotRetained, s)
}

// PinnedEpoch returns the epoch of that name.
func (s *Store) PinnedEpoch(ctx context.Context, name string) (int64, error) {
	switch named, err := s.pinsNamed(ctx, name); {
	case err != nil:
		return 0, err
	case len(named) == 0:
		return 0, s.noSuchPin(name)
	case named[0].Epoch != named[len(named)-1].Epoch:
		return 0, fmt.Errorf("the name %q was given to epochs %d and %d at once: `unpin` it, and pin one again", name, named[0].Epoch, named[len(named)-1].Epoch)
	default:
		return named[0].Epoch, nil
	}
}
