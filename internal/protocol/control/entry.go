// Package control holds the rules for epochs and restores as a pure state
// machine over a job's control topic. Anyone may append a request. The owner of
// partition 0 alone numbers epochs and timelines and gives verdicts, inside its
// fenced transaction, and each owner reports for its own partition.
package control

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/cutwire"
)

// NoEpoch stands where there is no epoch.
const NoEpoch int64 = -1

// Our kinds of record, well clear of the brokers' own.
const (
	kindIdentity = 100 + iota
	kindRequest
	kindStart
	kindReport
	kindTimeline
	kindApplied
	kindInput
	kindProducer
	kindExtent
	kindMended
)

// Record is a record of the control topic. A nil value is a tombstone.
type Record struct{ Key, Value []byte }

// Identity ties the control topic to one job and one kind of store. The first one wins.
type Identity struct {
	ID    string `json:"id"`
	Store string `json:"store"`
	// Fork says that the job must start from a restore, and never empty.
	Fork bool `json:"fork,omitempty"`
	// Avoid are the outputs of a fork's source, which it may write only to cut over.
	Avoid []string `json:"avoid,omitempty"`
}

// Request asks for a cut or a restore.
type Request struct {
	ID string `json:"id"`
	// Target makes a cut a declared one.
	Target barrier.Offsets `json:"target,omitempty"`
	// Drain closes every window as the cut passes it.
	Drain bool `json:"drain,omitempty"`
	// Restore makes this a request for a restore.
	Restore *Restore `json:"restore,omitempty"`

	number int64 // the epoch that a broker gave its cut
}

// Restore says what to restore.
type Restore struct {
	Epoch int64 `json:"epoch"`
	// Parent is the epoch's timeline.
	Parent int64 `json:"parent,omitempty"`
	// Staged, if set, numbers the snapshots to load in place of the epoch's: those of a replay from it, or of an import.
	Staged int64 `json:"staged,omitempty"`
	// Lease holds the epoch until every partition has applied the restore.
	Lease         string `json:"lease,omitempty"`
	SkipLostInput bool   `json:"skip_lost_input,omitempty"`
	// Reread is how far the input had been read, and was whole when the restore was requested.
	Reread barrier.Offsets `json:"reread,omitempty"`
	// Origin says, for a fork, whose epoch the staged snapshots are.
	Origin string `json:"origin,omitempty"`
	// Mend is nil if the output is to stay as it is.
	Mend *Mend `json:"mend,omitempty"`
	// Rescale is set when the staged snapshots are for other partition counts.
	Rescale *Rescale `json:"rescale,omitempty"`
}

// Rescale says what the job's topics must become before a restore is applied.
type Rescale struct {
	// Partitions counts the logical partitions, and Repartitions those of the job's own topics.
	Partitions   int32 `json:"partitions"`
	Repartitions int32 `json:"repartitions,omitempty"`
	// Old holds the ids of the repartition topics to delete and make again.
	Old []string `json:"old,omitempty"`
}

// Replaces reports whether the topic with that id must go. It takes nil.
func (r *Rescale) Replaces(id string) bool { return r != nil && slices.Contains(r.Old, id) }

// Snapshots returns the number that the snapshots to load are saved under.
func (r Restore) Snapshots() int64 { return cmp.Or(r.Staged, r.Epoch) }

// Start opens an epoch.
type Start struct {
	Epoch    int64           `json:"epoch"`
	At       time.Time       `json:"at"`
	Target   barrier.Offsets `json:"target,omitempty"`
	Drain    bool            `json:"drain,omitempty"`
	Requests []string        `json:"requests,omitempty"`
	// Output is where the sinks' topics ended just before.
	Output    barrier.Offsets   `json:"output,omitempty"`
	OutputIDs map[string]string `json:"output_ids,omitempty"`
}

// Report says that a partition has saved an epoch, or never will.
type Report struct {
	Epoch     int64 `json:"epoch"`
	Partition int32 `json:"partition"`
	// Offsets are by topic.
	Offsets map[string]int64 `json:"offsets,omitempty"`
	Missed  bool             `json:"missed,omitempty"`
	// Keys holds the hashes of a few keys of each node that relies on a promise of where they live.
	Keys map[string][]uint64 `json:"keys,omitempty"`
	// Version is that of the commit's header.
	Version string `json:"version,omitempty"`
}

// Timeline is a numbered restore. A job starts on timeline 0, which has none.
type Timeline struct {
	Number int64 `json:"number"`
	Restore
	Request    string `json:"request"`
	Partitions int32  `json:"partitions"`
}

// Applied says that a partition has committed on a timeline.
type Applied struct {
	Timeline  int64 `json:"timeline"`
	Partition int32 `json:"partition"`
}

// Input says how many partitions a topic had when the job first read it. The first one wins.
type Input struct {
	Topic      string `json:"topic"`
	ID         string `json:"id,omitempty"`
	Partitions int32  `json:"partitions"`
	// Whole says that the job began at its start, and that it had lost nothing to retention by then.
	Whole bool `json:"whole,omitempty"`
}

// Entry is anything that can be appended to the control topic.
type Entry interface {
	// address makes the record's key, which is written only once.
	address() (kind int16, number int64, name string)
}

func (e Identity) address() (int16, int64, string) { return kindIdentity, 0, e.ID }
func (e Request) address() (int16, int64, string)  { return kindRequest, 0, e.ID }
func (e Start) address() (int16, int64, string)    { return kindStart, e.Epoch, "" }
func (e Timeline) address() (int16, int64, string) { return kindTimeline, e.Number, "" }
func (e Report) address() (int16, int64, string) {
	return kindReport, e.Epoch, strconv.Itoa(int(e.Partition))
}

func (e Applied) address() (int16, int64, string) {
	return kindApplied, e.Timeline, strconv.Itoa(int(e.Partition))
}

func (e Input) address() (int16, int64, string) {
	return kindInput, int64(e.Partitions), e.Topic + "/" + e.ID
}

// Encode returns an entry's record.
func Encode(group string, e Entry) Record {
	body, _ := json.Marshal(e) // entries hold nothing that can fail to encode
	return Record{Tombstone(group, e).Key, append(cutwire.AppendVersion(nil), body...)}
}

// Tombstone returns the record that removes an entry.
func Tombstone(group string, e Entry) Record {
	kind, number, name := e.address()
	return Record{Key: cutwire.AppendString(cutwire.Key{Kind: kind, Group: group, Epoch: number}.Append(nil), name)}
}
