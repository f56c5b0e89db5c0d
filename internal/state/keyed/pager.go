package keyed

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/spill"
)

// Never is the due time of what waits for none.
const Never = math.MaxInt64

// Dues are the first times, by each of two clocks, at which an owner's rows must be in memory.
type Dues [2]int64

var noDues = Dues{Never, Never}

// Indexer is the operator whose tables a Pager moves.
type Indexer interface {
	// Adopt indexes the rows that have just come into each table.
	Adopt(rows func(*Table) []int32)
	// Reindex forgets every row id, and indexes all rows again.
	Reindex()
	// Dues returns what gives the dues of a table's rows, or nil if they have none.
	Dues(*Table) func(id int32) Dues
}

// Pager moves the state of a node's cold keys to a spill store, and back when they are needed.
// It moves all the rows of an owner together, so the operator only ever sees whole keys, unless it has parts.
// Until the first eviction it costs nothing.
//
// Invariants:
//
//  1. An owner is fetched before its rows are read or written, and is then resident.
//  2. Memory has all the rows of a resident owner, and the spill store all those of any other.
//  3. Only rows with no changes are evicted, so a reader of the last commit may read the spill store.
type Pager struct {
	tables []*Table
	owner  columnar.Schema
	// hasParts says that owner ends with PartField.
	hasParts bool
	indexer  Indexer
	// lock is that of the tables' readers, if they are shared. It guards store and resident.
	lock *sync.RWMutex

	// store and resident are nil until the first eviction.
	store     spill.Store
	resident  *Table
	residents []resident // by id
	// next is no later than the dues of any owner that is not resident.
	next Dues
	// scanned is the entry at which the last scan of dues stopped, or nil. No owner before it is cold.
	scanned  [len(Dues{})][]byte
	coldRows int64

	ids     []int32
	spelt   []byte
	wanted  keyList
	adopted [][]int32
	found   []byte
	ends    []int
	reader  bundleReader
	// unlisted are the rows whose entries the next eviction deletes.
	wantedRows, unlisted keyList
}

type resident struct {
	// dues and spilled describe what the spill store still holds of it.
	dues    Dues
	spilled bool
	// uses counts its rows of input, and halves at each eviction.
	uses uint8
}

// residentBytes is the size of a resident.
const residentBytes = 24

// NewPager takes tables that all have the owner's columns.
func NewPager(tables []*Table, owner columnar.Schema, indexer Indexer) *Pager {
	hasParts := slices.ContainsFunc(tables, (*Table).HasParts)
	if hasParts {
		owner = append(slices.Clip(owner), PartField)
	}
	return &Pager{tables: tables, owner: owner, hasParts: hasParts, indexer: indexer, next: noDues, adopted: make([][]int32, len(tables))}
}

// Share is told the lock that the tables were shared under.
func (p *Pager) Share(lock *sync.RWMutex) { p.lock = lock }

func (p *Pager) locked(do func()) {
	if p.lock != nil {
		p.lock.Lock()
		defer p.lock.Unlock()
	}
	do()
}

// HasSpilled reports whether any state may be in the spill store. It takes a nil Pager.
func (p *Pager) HasSpilled() bool { return p != nil && p.store != nil }

// ColdRows counts the rows that are not in memory. It takes a nil Pager.
func (p *Pager) ColdRows() int64 {
	if p == nil {
		return 0
	}
	return p.coldRows
}

// Bytes is about how much memory the tables and the pager take, and Rows how many rows that is for.
func (p *Pager) Bytes() (size, rows int64) {
	for _, t := range p.tables {
		size, rows = size+t.Bytes(), rows+int64(len(t.flags))
	}
	if p.resident != nil {
		return size + int64(len(p.unlisted.bytes)) + p.resident.Bytes() + residentBytes*int64(len(p.residents)), rows
	}
	// The first eviction has to list the owners, and there must be room for that.
	size += 2 * residentBytes * rows
	return size, rows
}

// Fetch makes a batch's owners resident, and reads those that are not in one pass over the spill store.
func (p *Pager) Fetch(owner []*columnar.Column, rows int) error {
	if p.hasParts {
		owner = append(slices.Clip(owner), nullParts(rows))
	}
	p.ids = extend(p.ids, rows)
	p.resident.Find(owner, p.ids[:rows])
	p.wanted.reset()
	for row, id := range p.ids[:rows] {
		if id == Missing {
			p.spelt = AppendKey(p.spelt[:0], owner, row)
			p.wanted.addOwner(p.spelt)
		} else if r := &p.residents[id]; r.uses < math.MaxUint8 {
			r.uses++
		}
	}
	return p.load()
}

// IsDue reports whether FetchDue may have work. It takes a nil Pager.
func (p *Pager) IsDue(clock int, upTo int64) bool {
	return p != nil && p.next[clock] <= upTo && p.next[clock] != Never
}

// FetchDue makes resident every owner that is due by a time. It takes a nil Pager.
func (p *Pager) FetchDue(clock int, upTo int64) error {
	return p.FetchFirstDue(clock, upTo, math.MaxInt)
}

// FetchFirstDue is FetchDue for at most so many owners. IsDue then says whether more wait.
func (p *Pager) FetchFirstDue(clock int, upTo int64, most int) error {
	if !p.IsDue(clock, upTo) {
		return nil
	}
	from := p.scanned[clock]
	if from == nil {
		from = appendDue(nil, clock, p.next[clock])
	}
	p.next[clock], p.scanned[clock] = Never, nil
	return p.fetchScanned(from, []byte{from[0] + 1}, func(key []byte) []byte {
		if at := int64(binary.BigEndian.Uint64(key[1:])) ^ math.MinInt64; at > upTo || most == 0 {
			p.next[clock], p.scanned[clock] = at, slices.Clone(key)
			return nil
		}
		if p.resident.FindOne(key[dueKeyBytes:]) == Missing {
			most--
		}
		return key[dueKeyBytes:]
	})
}

// FetchAll makes every owner resident. It takes a nil Pager.
func (p *Pager) FetchAll() error {
	if p.ColdRows() == 0 {
		return nil
	}
	return p.fetchScanned([]byte{bundleTag}, []byte{bundleTag + 1}, func(key []byte) []byte { return key[bundleKeyBytes:] })
}

// fetchScanned loads the owners that a range of keys name, until ownerIn returns nil.
func (p *Pager) fetchScanned(from, to []byte, ownerIn func(key []byte) []byte) (err error) {
	const atOnce = 1 << 12
	p.wanted.reset()
	scanErr := p.store.Scan(from, to, func(key, _ []byte) bool {
		owner := ownerIn(key)
		if owner != nil && p.resident.FindOne(owner) == Missing {
			p.wanted.addOwner(owner)
		}
		if p.wanted.len() == atOnce {
			err = p.load()
			p.wanted.reset()
		}
		return owner != nil && err == nil
	})
	if err = cmp.Or(err, scanErr); err != nil {
		return err
	}
	return p.load()
}

// load makes the wanted owners resident. None of them is yet.
func (p *Pager) load() error {
	if p.wanted.len() == 0 {
		return nil
	}
	keys := p.wanted.sorted()
	p.found, p.ends = p.found[:0], extend(p.ends[:0], len(keys))
	if p.coldRows > 0 {
		if err := p.store.Get(keys, func(at int, bundle []byte) {
			p.found = append(p.found, bundle...)
			p.ends[at] = len(p.found)
		}); err != nil {
			return err
		}
	}
	for i := range p.adopted {
		p.adopted[i] = p.adopted[i][:0]
	}
	p.locked(func() { p.unpack(keys) })
	if len(p.found) == 0 {
		return nil
	}
	p.indexer.Adopt(func(t *Table) []int32 {
		if at := slices.Index(p.tables, t); at >= 0 {
			return p.adopted[at]
		}
		return nil
	})
	return nil
}

func (p *Pager) unpack(keys [][]byte) {
	start := 0
	for i, key := range keys {
		owner, r := key[bundleKeyBytes:], resident{dues: noDues, spilled: p.ends[i] > 0, uses: 1}
		if r.spilled {
			for r.dues, start = p.reader.start(p.found[start:p.ends[i]]), p.ends[i]; len(p.reader.rest) > 0; p.coldRows-- {
				at, id := p.reader.row(owner, p.tables)
				p.adopted[at] = append(p.adopted[at], id)
			}
		}
		p.resident.adopt(owner)
		p.residents = append(p.residents, r)
	}
	for at, t := range p.tables {
		if t.committed != nil && t.committed.owners != nil && len(p.adopted[at]) > 0 {
			t.committed.owners.link(p.adopted[at])
		}
	}
}

// Close frees the spill store. Readers then get an error from it.
func (p *Pager) Close() {
	if p.HasSpilled() {
		p.store.Close()
	}
}

// NextDue is no later than the dues of any owner that is not resident. It takes a nil Pager.
func (p *Pager) NextDue(clock int) int64 {
	if p == nil {
		return Never
	}
	return p.next[clock]
}
