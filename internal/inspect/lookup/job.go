package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// ErrMoving marks a partition that nobody can answer for just now.
var ErrMoving = errors.New("is moving")

// Job is a node's state in every partition.
type Job struct {
	*catalog.Catalog
	// Counts are the partition counts of the topics that the job reads.
	Counts map[string]int32
	// Ask reaches any partition. AtOnce bounds its calls.
	Ask    func(context.Context, Question) (Answer, error)
	AtOnce int
}

func (j Job) partitions() (count int32) {
	for _, n := range j.Counts {
		count = max(count, n)
	}
	return count
}

func (a *Answer) merge(other Answer) error {
	for _, table := range other.Tables {
		if at := slices.IndexFunc(a.Tables, func(t Table) bool { return t.Name == table.Name }); at < 0 {
			a.Tables = append(a.Tables, table)
		} else if a.Tables[at].Rows.Schema.Equal(table.Rows.Schema) {
			a.add(table.Name, table.Rows, nil)
		} else {
			return fmt.Errorf("the job %w to another version, whose columns differ", ErrMoving)
		}
	}
	for topic, offsets := range other.Offsets {
		for partition, offset := range offsets {
			a.Offsets.Set(topic, partition, offset)
		}
	}
	a.Timeline = max(a.Timeline, other.Timeline)
	if a.Rows() > catalog.MaxExcerptRows {
		return catalog.ErrTooLarge
	}
	return nil
}

// search is one call of Get.
type search struct {
	Job
	question Question

	mu     sync.Mutex
	answer Answer
	found  map[string]bool
	// unsure holds, for a key, why a partition that may have it did not answer.
	unsure map[string]error
}

// Get finds the rows of some keys, and returns the places of those that have none. It asks each key's likeliest
// partition first. A key is missing only if every partition that could have it has answered.
func (j Job) Get(ctx context.Context, q Question, keys *columnar.Batch) (_ Answer, missing []int, err error) {
	s := search{Job: j, question: q, answer: Answer{Offsets: barrier.Offsets{}}, found: map[string]bool{}, unsure: map[string]error{}}
	spelt, guesses, asks := make([][]byte, keys.Rows), make([]int32, keys.Rows), map[int32][][]byte{}
	for row := range spelt {
		spelt[row], guesses[row] = keyed.AppendKey(nil, keys.Columns, row), j.Guess(keys.Columns, row, j.Counts[j.Topic])
		asks[guesses[row]] = append(asks[guesses[row]], spelt[row])
	}
	if err := s.ask(ctx, asks); err != nil {
		return Answer{}, nil, err
	}
	clear(asks)
	for row, key := range spelt {
		for partition := int32(0); partition < j.partitions() && !j.Hashed && !s.found[string(key)]; partition++ {
			if partition != guesses[row] {
				asks[partition] = append(asks[partition], key)
			}
		}
	}
	if err := s.ask(ctx, asks); err != nil {
		return Answer{}, nil, err
	}
	for row, key := range spelt {
		if s.found[string(key)] {
			continue
		}
		if err := s.unsure[string(key)]; err != nil {
			return Answer{}, nil, err
		}
		missing = append(missing, row)
	}
	return s.answer, missing, nil
}

func (s *search) ask(ctx context.Context, asks map[int32][][]byte) error {
	var group errgroup.Group
	group.SetLimit(s.AtOnce)
	for partition, keys := range asks {
		if len(asks) == 1 {
			return s.askOne(ctx, partition, keys)
		}
		group.Go(func() error { return s.askOne(ctx, partition, keys) })
	}
	return group.Wait()
}

func (s *search) askOne(ctx context.Context, partition int32, keys [][]byte) error {
	q := s.question
	q.Partition, q.Keys = partition, keys
	answer, err := s.Ask(ctx, q)
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, ErrMoving) {
		for _, key := range keys {
			s.unsure[string(key)] = err
		}
		return nil
	} else if err != nil {
		return err
	}
	for _, table := range answer.Tables {
		columns := op.Pick(table.Rows, s.Key.Names())
		for row := 0; row < table.Rows.Rows && !slices.Contains(columns, nil); row++ {
			s.found[string(keyed.AppendKey(nil, columns, row))] = true
		}
	}
	return s.answer.merge(answer)
}

// Scan returns the rows of up to q.Limit keys, from q.Partition and q.Rank on, and the question for the next page, if there is one.
func (j Job) Scan(ctx context.Context, q Question) (all Answer, next *Question, err error) {
	all.Offsets = barrier.Offsets{}
	for q.Partition < j.partitions() {
		if q.Limit <= 0 {
			return all, &q, nil
		}
		answer, err := j.Ask(ctx, q)
		if err == nil {
			err = all.merge(answer)
		}
		if err != nil {
			return Answer{}, nil, err
		}
		q.Limit, q.Rank = q.Limit-answer.Scanned, answer.Next
		if q.Rank == 0 {
			q.Partition++
		}
	}
	return all, nil, nil
}
