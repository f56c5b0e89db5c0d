package segstore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A file whose name does not parse is someone else's, and is never read or deleted.
const (
	identityPath  = "varve-identity"
	retentionPath = "varve-retention"
	partitionsDir = "partitions/"
	completeDir   = "complete/"
	timelinesDir  = "timelines/"
	retiredDir    = "retired/"
	leasesDir     = "leases/"
	pinsDir       = "pins/"

	segmentsDir = "segments/"
	liveDir     = "live/"
	epochsDir   = "epochs/"

	mergedSuffix = ".merged"
	// inlineName sorts below every commit.
	inlineName = "000000000000-inline"
)

var validID = regexp.MustCompile(`^[0-9A-Za-z_-]{1,64}$`).MatchString

func formatNumber[N int64 | uint64](n N) string { return fmt.Sprintf("%012d", n) }

// parseNumber accepts only what formatNumber writes, so a number has one name.
func parseNumber(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && n >= 0 && text == formatNumber(n)
}

// cutNumber splits "<number>-<rest>".
func cutNumber(name string) (n int64, rest string, ok bool) {
	number, rest, _ := strings.Cut(name, "-")
	n, ok = parseNumber(number)
	return n, rest, ok
}

func parsePartition(text string) (int32, bool) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > math.MaxInt32 || text != strconv.Itoa(n) {
		return 0, false
	}
	return int32(n), true
}

func partitionDir(partition int32) string { return fmt.Sprintf("%s%d/", partitionsDir, partition) }

// segmentFile is a segment's place in the store.
type segmentFile struct {
	partition int32
	name      string
	seq       uint64
	merged    bool
}

func parseSegment(partition int32, name string) (segmentFile, bool) {
	stem, merged := strings.CutSuffix(name, mergedSuffix)
	seq, id, ok := cutNumber(stem)
	return segmentFile{partition: partition, name: name, seq: uint64(seq), merged: merged}, ok && validID(id)
}

func segmentPath(partition int32, name string) string {
	return partitionDir(partition) + segmentsDir + name
}

func isMerged(path string) bool { return strings.HasSuffix(path, mergedSuffix) }

// SeqOf returns the number in a commit's name, without reading the store.
func SeqOf(name string) (uint64, error) {
	file, ok := parseSegment(0, name)
	if !ok || file.merged || file.seq == 0 {
		return 0, corrupt("%.100q is not the name of a commit", name)
	}
	return file.seq, nil
}

// pointerFile is a snapshot's place in the store. Its name carries the head that
// it points at, and of several for one partition and epoch the highest wins.
type pointerFile struct {
	partition int32
	epoch     int64
	head      string
	seq       uint64
}

func pointerDir(partition int32, epoch int64) string {
	if epoch == LiveEpoch {
		return partitionDir(partition) + liveDir
	}
	return partitionDir(partition) + epochsDir
}

func (p pointerFile) path() string {
	if p.epoch == LiveEpoch {
		return pointerDir(p.partition, p.epoch) + p.head
	}
	return pointerDir(p.partition, p.epoch) + formatNumber(p.epoch) + "-" + p.head
}

func pointerPaths(pointers []pointerFile) []string {
	paths := make([]string, len(pointers))
	for i, p := range pointers {
		paths[i] = p.path()
	}
	return paths
}

// listing is what one List call found under partitionsDir.
type listing struct {
	segments []segmentFile
	// pointers is ordered by epoch, then by commit.
	pointers []pointerFile
}

func (s *Store) scan(ctx context.Context, prefix string) (listing, error) {
	paths, err := s.list(ctx, prefix)
	if err != nil {
		return listing{}, err
	}
	var l listing
	for _, path := range paths {
		l.add(path)
	}
	slices.SortStableFunc(l.pointers, func(a, b pointerFile) int {
		return cmp.Or(cmp.Compare(a.epoch, b.epoch), cmp.Compare(a.seq, b.seq))
	})
	return l, nil
}

func (l *listing) add(path string) {
	parts := strings.Split(strings.TrimPrefix(path, partitionsDir), "/")
	partition, ok := parsePartition(parts[0])
	if !ok || len(parts) != 3 {
		return
	}
	dir, name, epoch := parts[1]+"/", parts[2], LiveEpoch
	if dir == epochsDir {
		if epoch, name, ok = cutNumber(name); !ok {
			return
		}
	}
	switch file, ok := parseSegment(partition, name); {
	case ok && dir == segmentsDir:
		l.segments = append(l.segments, file)
	case ok && !file.merged && (dir == liveDir || dir == epochsDir):
		l.pointers = append(l.pointers, pointerFile{partition: partition, epoch: epoch, head: name, seq: file.seq})
	}
}

func (l listing) empty() bool { return len(l.segments) == 0 && len(l.pointers) == 0 }

// byPartition splits the pointers.
func (l listing) byPartition() map[int32]listing {
	partitions := map[int32]listing{}
	for _, p := range l.pointers {
		partitions[p.partition] = listing{pointers: append(partitions[p.partition].pointers, p)}
	}
	return partitions
}

// at returns the pointers of one epoch, lowest commit first.
func (l listing) at(epoch int64) []pointerFile {
	start, _ := slices.BinarySearchFunc(l.pointers, epoch, func(p pointerFile, epoch int64) int {
		return cmp.Compare(p.epoch, epoch)
	})
	end := start
	for end < len(l.pointers) && l.pointers[end].epoch == epoch {
		end++
	}
	return l.pointers[start:end:end]
}

// winner returns the pointer that counts for an epoch, in a listing of one partition.
func (l listing) winner(epoch int64) (pointerFile, bool) {
	pointers := l.at(epoch)
	if len(pointers) == 0 {
		return pointerFile{}, false
	}
	return pointers[len(pointers)-1], true
}

// epochs returns the barrier epochs, ascending.
func (l listing) epochs() []int64 {
	epochs := []int64{}
	for _, p := range l.pointers {
		if p.epoch != LiveEpoch {
			epochs = append(epochs, p.epoch)
		}
	}
	return slices.Compact(epochs)
}

// listParsed lists one of the flat directories and keeps the names that parse.
func listParsed[T any](ctx context.Context, s *Store, dir string, parse func(name string) (T, bool)) ([]T, error) {
	paths, err := s.list(ctx, dir)
	if err != nil {
		return nil, err
	}
	parsed := []T{}
	for _, path := range paths {
		if item, ok := parse(strings.TrimPrefix(path, dir)); ok {
			parsed = append(parsed, item)
		}
	}
	return parsed, nil
}
