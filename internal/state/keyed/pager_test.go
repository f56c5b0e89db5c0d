package keyed

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/spill"
)

// mapStore holds its callers to the order of keys that a real one needs. While broken is set, it returns that.
type mapStore struct {
	t       *testing.T
	entries map[string][]byte
	broken  error
}

func (s *mapStore) Get(keys [][]byte, found func(int, []byte)) error {
	require.True(s.t, slices.IsSortedFunc(keys, bytes.Compare))
	for at, key := range keys {
		if value, ok := s.entries[string(key)]; ok && s.broken == nil {
			found(at, value)
		}
	}
	return s.broken
}

func (s *mapStore) Scan(from, to []byte, each func(key, value []byte) bool) error {
	for _, key := range slices.Sorted(maps.Keys(s.entries)) {
		if s.broken != nil || key >= string(from) && key < string(to) && !each([]byte(key), s.entries[key]) {
			break
		}
	}
	return s.broken
}

func (s *mapStore) Write(entries iter.Seq2[[]byte, []byte]) error {
	var last string
	for key, value := range entries {
		require.Less(s.t, last, string(key))
		last = string(key)
		if value == nil {
			delete(s.entries, last)
		} else {
			s.entries[last] = bytes.Clone(value)
		}
	}
	return s.broken
}

func (s *mapStore) Close() {}

// pagedRow is what the model holds of a row.
type pagedRow struct {
	owner int
	text  string
	dues  Dues
}

type rowName struct{ table, part, owner int }

// pagedNode is an operator with three tables, and a plain map of what they must hold, in memory or not.
// The owner is the first table's whole key, the end of the second's, and a value of the third.
type pagedNode struct {
	t      *testing.T
	random *rand.Rand
	owner  columnar.Schema
	tables []*Table
	pager  *Pager
	store  *mapStore
	budget *spill.Budget
	model  map[rowName]pagedRow
	// indexed are the rows that the operator knows of, which must be all that are in memory.
	indexed map[*Table]map[int32]bool
}

func newPagedNode(t *testing.T, seed uint64) *pagedNode {
	const values = "first: int64, second: int64, f: float64, d: decimal(30,2), text: string, tags: list<int64>"
	owner := []string{"a: int64", "b: string", "a: int64, b: string"}[seed%3]
	n := &pagedNode{
		t: t, random: rand.New(rand.NewPCG(seed, 2)), owner: schemaOf(t, owner), model: map[rowName]pagedRow{},
		store: &mapStore{t: t, entries: map[string][]byte{}},
	}
	n.tables = []*Table{
		New("whole", n.owner, schemaOf(t, values)),
		New("parts", schemaOf(t, "part: int64, "+owner), schemaOf(t, values)),
		New("numbered", schemaOf(t, "number: int64"), schemaOf(t, values+", "+owner)),
	}
	n.budget = &spill.Budget{NewStore: func() spill.Store { return n.store }}
	n.pager = NewPager(n.tables, n.owner, n)
	n.Reindex()
	return n
}

func (n *pagedNode) Adopt(rows func(*Table) []int32) {
	for _, table := range n.tables {
		for _, id := range rows(table) {
			require.False(n.t, n.indexed[table][id], "a row is adopted twice")
			n.indexed[table][id] = true
		}
	}
}

func (n *pagedNode) Reindex() {
	n.indexed = map[*Table]map[int32]bool{}
	for _, table := range n.tables {
		n.indexed[table] = map[int32]bool{}
	}
	n.Adopt((*Table).Live)
}

func (n *pagedNode) Dues(table *Table) func(int32) Dues {
	if table == n.tables[0] {
		return nil
	}
	return func(id int32) Dues { return Dues{table.Values[0].Ints[id], table.Values[1].Ints[id]} }
}

// ownerFields spells an owner for a JSON object. Owner 0 is null.
func ownerFields(owner int) string {
	if owner == 0 {
		return `"a":null`
	}
	return fmt.Sprintf(`"a":%d,"b":"owner %d"`, owner-5, owner)
}

func (n *pagedNode) owners(owners ...int) *columnar.Batch {
	var rows []string
	for _, owner := range owners {
		rows = append(rows, "{"+ownerFields(owner)+"}")
	}
	return batchOf(n.t, n.owner, rows...)
}

func (n *pagedNode) fetch(owners ...int) error {
	if !n.pager.HasSpilled() {
		return nil
	}
	return n.pager.Fetch(n.owners(owners...).Columns, len(owners))
}

func (n *pagedNode) find(name rowName) int32 {
	table, ids := n.tables[name.table], []int32{0}
	table.Find(batchOf(n.t, table.keySchema, "{"+name.fields()+"}").Columns, ids)
	return ids[0]
}

func (r rowName) fields() string {
	return fmt.Sprintf(`%s,"part":%d,"number":%d`, ownerFields(r.owner), r.part, 10*r.owner+r.part)
}

func (n *pagedNode) put(name rowName, dues Dues) {
	table, ids, size := n.tables[name.table], []int32{0}, n.random.IntN(40)
	text := fmt.Sprintf(`{%s,"first":%d,"second":%d`, name.fields(), dues[0], dues[1])
	if size%4 > 0 {
		text += fmt.Sprintf(`,"f":-%d.5,"d":-%d00000000000000000000.25,"text":%q,"tags":[%[1]d,null]`, size, size, strings.Repeat("x", size-1))
	}
	row, keyCount := batchOf(n.t, table.Schema(), text+"}"), table.KeyColumns()
	table.Intern(row.Columns[:keyCount], ids)
	table.Touch(ids...)
	for i, cells := range table.Values {
		cells.Scatter(ids, row.Columns[keyCount+i])
	}
	if name.table == 0 {
		dues = noDues
	}
	n.indexed[table][ids[0]] = true
	n.model[name] = pagedRow{name.owner, table.name + spell(row.Columns[:keyCount], 0) + spell(row.Columns[keyCount:], 0), dues}
}

func (n *pagedNode) remove(name rowName) {
	id := n.find(name)
	_, exists := n.model[name]
	require.Equal(n.t, exists, id != Missing, "%+v", name)
	if exists {
		n.tables[name.table].Delete(id)
		delete(n.indexed[n.tables[name.table]], id)
		delete(n.model, name)
	}
}

func textsOf(tables []*Table) (texts []string) {
	for _, table := range tables {
		for key, values := range contents(table) {
			texts = append(texts, table.name+key+values)
		}
	}
	return slices.Sorted(slices.Values(texts))
}

// check compares memory and the spill store with the model, and returns the rows that are cold.
func (n *pagedNode) check() (cold []pagedRow) {
	inMemory, isWarm := textsOf(n.tables), map[int]bool{}
	var warmTexts, coldTexts []string
	for _, row := range n.model {
		if _, found := slices.BinarySearch(inMemory, row.text); found {
			isWarm[row.owner] = true
			warmTexts = append(warmTexts, row.text)
		} else {
			cold = append(cold, row)
			coldTexts = append(coldTexts, row.text)
		}
	}
	require.Equal(n.t, slices.Sorted(slices.Values(warmTexts)), inMemory)
	require.EqualValues(n.t, len(cold), n.pager.ColdRows())
	for _, row := range cold {
		require.False(n.t, isWarm[row.owner], "owner %d is only partly in memory", row.owner)
		require.LessOrEqual(n.t, n.pager.NextDue(0), row.dues[0])
		require.LessOrEqual(n.t, n.pager.NextDue(1), row.dues[1])
	}
	for _, table := range n.tables {
		require.True(n.t, slices.Equal(table.Live(), slices.Sorted(maps.Keys(n.indexed[table]))), "the index of %s", table.name)
	}
	if n.pager.HasSpilled() {
		var written bytes.Buffer
		require.NoError(n.t, n.pager.WriteCold(&written))
		loaded := n.pager.scratchTables()
		require.NoError(n.t, Load(n.t.Context(), written.Bytes(), loaded))
		require.Equal(n.t, slices.Sorted(slices.Values(coldTexts)), textsOf(loaded))
	}
	return cold
}

func (n *pagedNode) commit() {
	for _, table := range n.tables {
		table.Settle()
		if table.committed != nil {
			table.committed.Confirm()
		}
	}
}

func (n *pagedNode) evict(keep float64) {
	n.commit()
	require.NoError(n.t, n.pager.Evict(n.budget, keep))
}

func (n *pagedNode) someDue() int64 {
	if n.random.IntN(3) == 0 {
		return Never
	}
	// There are few times, so that many owners tie, on both sides of zero and of a key's first four bytes.
	return (n.random.Int64N(12) - 4) << 31
}

const pagedOwners = 30

func (n *pagedNode) changeSome() {
	owners := make([]int, 1+n.random.IntN(12))
	for i := range owners {
		owners[i] = n.random.IntN(1 + n.random.IntN(pagedOwners))
	}
	require.NoError(n.t, n.fetch(owners...))
	for _, owner := range owners {
		name := rowName{table: n.random.IntN(3), owner: owner}
		if name.table > 0 {
			name.part = n.random.IntN(2)
		}
		if n.random.IntN(3) == 0 {
			n.remove(name)
		} else {
			n.put(name, Dues{n.someDue(), n.someDue()})
		}
	}
}

// firstDues is when each owner of some rows is due.
func firstDues(rows []pagedRow, clock int) map[int]int64 {
	dues := map[int]int64{}
	for _, row := range rows {
		if at, ok := dues[row.owner]; !ok || row.dues[clock] < at {
			dues[row.owner] = row.dues[clock]
		}
	}
	return dues
}

// fetchSlice checks that it takes the first owners that are due, and as many as it may.
func (n *pagedNode) fetchSlice(clock int, upTo int64, most int) {
	before := firstDues(n.check(), clock)
	require.NoError(n.t, n.pager.FetchFirstDue(clock, upTo, most))
	left := firstDues(n.check(), clock)
	var due, taken []int64
	for owner, at := range before {
		if at <= upTo && at != Never {
			due = append(due, at)
		}
		if _, isCold := left[owner]; !isCold {
			taken = append(taken, at)
		}
	}
	slices.Sort(due)
	slices.Sort(taken)
	require.Equal(n.t, due[:min(most, len(due))], taken)
	if len(due) != most {
		require.Equal(n.t, len(due) > most, n.pager.IsDue(clock, upTo))
	}
}

// fire deletes the rows that are due, a slice at a time, and evicts between some of the slices.
func (n *pagedNode) fire(clock int, upTo int64) {
	for taken := 0; ; taken++ {
		require.Less(n.t, taken, 2*pagedOwners, "the firing makes no progress")
		n.fetchSlice(clock, upTo, 1+n.random.IntN(5))
		for _, name := range n.names() {
			if n.model[name].dues[clock] <= upTo && n.find(name) != Missing {
				n.remove(name)
			}
		}
		if !n.pager.IsDue(clock, upTo) {
			break
		}
		if n.random.IntN(2) == 0 {
			n.evict(n.random.Float64())
		}
	}
	for name, row := range n.model {
		require.Greater(n.t, row.dues[clock], upTo, "%+v was not fired", name)
	}
}

// names are in a fixed order, so that a seed repeats.
func (n *pagedNode) names() []rowName {
	return slices.SortedFunc(maps.Keys(n.model), func(a, b rowName) int {
		return slices.Compare([]int{a.table, a.part, a.owner}, []int{b.table, b.part, b.owner})
	})
}

// readCommitted asks for an owner as a query does, just after a commit.
func (n *pagedNode) readCommitted(owner int) {
	n.commit()
	spelt, copies := [][]byte{AppendKey(nil, n.owners(owner).Columns, 0)}, n.pager.scratchTables()
	for i, table := range n.tables {
		table.committed.CopyOwned(spelt, copies[i], math.MaxInt)
	}
	require.NoError(n.t, n.pager.CopyCold(spelt, func(name string) *Table {
		return copies[slices.IndexFunc(copies, func(table *Table) bool { return table.name == name })]
	}))
	var want []string
	for _, row := range n.model {
		if row.owner == owner {
			want = append(want, row.text)
		}
	}
	require.ElementsMatch(n.t, want, textsOf(copies))
}

func TestPagerAgreesWithAMapThroughEvictionsAndFirings(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			n, isShared, mostCold := newPagedNode(t, seed), seed%2 == 1, 0
			if isShared {
				lock := new(sync.RWMutex)
				n.pager.Share(lock)
				for _, table := range n.tables {
					table.Share(lock, n.owner.Names())
				}
			}
			for range 200 {
				clock, upTo := n.random.IntN(2), (n.random.Int64N(12)-6)<<31
				switch choice := n.random.IntN(100); {
				case choice < 50:
					n.changeSome()
				case choice < 72:
					n.evict(float64(n.random.IntN(4)) / 3)
				case choice < 86:
					n.fetchSlice(clock, upTo, []int{1, 3, math.MaxInt}[n.random.IntN(3)])
				case choice < 90:
					n.fire(clock, upTo)
				case choice < 92:
					require.NoError(t, n.pager.FetchAll())
					require.Empty(t, n.check())
				case isShared:
					n.readCommitted(n.random.IntN(pagedOwners))
				}
				mostCold = max(mostCold, len(n.check()))
			}
			require.Greater(t, mostCold, pagedOwners)

			require.NoError(t, n.pager.FetchAll())
			for _, name := range n.names() {
				n.remove(name)
			}
			n.evict(0)
			require.Empty(t, n.store.entries, "state that is gone leaves nothing on disk")
		})
	}
}

func TestSlicesOfALoadAreSpilledAndComeBackWhenDue(t *testing.T) {
	const owners, perSlice = 9000, 3000 // more than a scan loads at once
	n := newPagedNode(t, 0)
	for owner := range owners {
		n.put(rowName{table: 1, owner: owner}, Dues{int64(owner % 10), Never})
		if (owner+1)%perSlice == 0 {
			require.NoError(t, n.pager.SpillAll(n.budget))
		}
	}
	require.EqualValues(t, owners, n.pager.ColdRows())
	require.NoError(t, n.pager.FetchDue(0, 6))
	require.Len(t, n.check(), owners*3/10)
	require.EqualValues(t, 7, n.pager.NextDue(0))
}

func TestEvictionKeepsTheOwnersMostUsed(t *testing.T) {
	n := newPagedNode(t, 0)
	for owner := range 20 {
		n.put(rowName{owner: owner}, noDues)
	}
	n.evict(0)
	for range 5 {
		require.NoError(t, n.fetch(3, 4))
	}
	require.NoError(t, n.pager.FetchAll())
	n.evict(0.5)
	require.Len(t, n.check(), 18)
	require.NotEqualValues(t, Missing, n.find(rowName{owner: 3}))
	require.NotEqualValues(t, Missing, n.find(rowName{owner: 4}))
}

func TestPagerRefusesWhatWouldLoseState(t *testing.T) {
	spilled := func() *pagedNode {
		n := newPagedNode(t, 0)
		n.put(rowName{table: 1, owner: 1}, Dues{5, Never})
		n.evict(0)
		return n
	}
	n := spilled()
	require.NoError(t, n.fetch(2))
	n.put(rowName{owner: 2}, noDues)
	require.ErrorContains(t, n.pager.Evict(n.budget, 0), "changes that are not saved")

	n = spilled()
	n.put(rowName{owner: 1}, noDues)
	n.commit()
	require.ErrorIs(t, n.pager.Evict(n.budget, 0), errUnfetched)

	n = spilled()
	require.NoError(t, n.fetch(1))
	n.budget.MaxKeyBytes = 4
	require.ErrorContains(t, n.pager.Evict(n.budget, 0), "raise --state-memory")

	for name, use := range map[string]func(*pagedNode) error{
		"a fetch":     func(n *pagedNode) error { return n.fetch(1) },
		"a firing":    func(n *pagedNode) error { return n.pager.FetchDue(0, 5) },
		"a scan":      func(n *pagedNode) error { return n.pager.FetchAll() },
		"a snapshot":  func(n *pagedNode) error { return n.pager.WriteCold(new(bytes.Buffer)) },
		"an eviction": func(n *pagedNode) error { return n.pager.Evict(n.budget, 0) },
	} {
		n = spilled()
		n.store.broken = errors.New("the disk has failed")
		require.ErrorIs(t, use(n), n.store.broken, name)
	}
}
