package keyed

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

// A reader on another goroutine must see exactly the last confirmed commit, whatever the table is doing.
func TestReadersSeeOnlyTheLastConfirmedCommit(t *testing.T) {
	const owners = 60
	key, values := schemaOf(t, "owner: string, part: int64"), schemaOf(t, "n: int64, text: string")
	for _, byWholeKey := range []bool{true, false} {
		random, table, ownerColumns, parts := rand.New(rand.NewPCG(3, 4)), New("t", key, values), 1, 4
		if byWholeKey {
			ownerColumns, parts = 2, 1
		}
		var (
			lock      sync.RWMutex
			confirmed = map[string]string{}
			sealed    map[string]string
			spelt     [][]byte
			finished  atomic.Bool
			reading   sync.WaitGroup
		)
		for owner := range owners {
			spelt = append(spelt, AppendKey(nil, batchOf(t, key, fmt.Sprintf(`{"owner":"o%d","part":0}`, owner)).Columns[:ownerColumns], 0))
		}
		shared := table.Share(&lock, key.Names()[:ownerColumns])
		read := func() {
			into, listed := New("t", key, values), New("t", key, values)
			var all [][]byte
			lock.RLock()
			shared.CopyOwned(spelt, into, 1000)
			shared.SomeOwners(0, 1<<20, func(owner []byte) { all = append(all, []byte(string(owner))) })
			shared.CopyOwned(all, listed, 1000)
			want := confirmed
			lock.RUnlock()
			if !maps.Equal(want, contents(into)) || !maps.Equal(want, contents(listed)) {
				assert.Equal(t, want, contents(into))
				assert.Equal(t, want, contents(listed), "by a scan")
			}
		}
		reading.Go(func() {
			for !finished.Load() && !t.Failed() {
				read()
			}
		})
		for step := 0; step < 6000 && !t.Failed(); step++ {
			row := batchOf(t, key, fmt.Sprintf(`{"owner":"o%d","part":%d}`, random.IntN(owners), random.IntN(parts)))
			ids := make([]int32, 1)
			switch choice := random.IntN(100); {
			case choice < 60:
				table.Intern(row.Columns, ids)
				table.Touch(ids...)
				value := batchOf(t, values, fmt.Sprintf(`{"n":%d,"text":%q}`, step, strings.Repeat(strconv.Itoa(step), random.IntN(60))))
				for i, cells := range table.Values {
					cells.Scatter(ids, value.Columns[i])
				}
			case choice < 95:
				if table.Find(row.Columns, ids); ids[0] != Missing {
					table.Delete(ids[0])
				}
			case sealed == nil:
				sealed = contents(table)
				table.Settle()
			default:
				lock.Lock()
				shared.Confirm()
				confirmed, sealed = sealed, nil
				lock.Unlock()
			}
			if step%10 == 0 {
				read()
			}
		}
		finished.Store(true)
		reading.Wait()
		require.NotEmpty(t, confirmed)
	}
}

func TestATableGrowsBeforeItTakesTheLock(t *testing.T) {
	key, lock := schemaOf(t, "k: int64"), new(sync.RWMutex)
	table, b, ids := New("t", key, schemaOf(t, "n: int64, f: float64")), columnar.NewBatch(key), make([]int32, 100)
	shared := table.Share(lock, key.Names())
	sizes := func() []int {
		return []int{len(table.keys.index.slots), cap(table.keys.ints), cap(table.flags), cap(table.changes), cap(shared.open.places),
			cap(shared.sealed.places), cap(table.Values[0].Ints), cap(table.Values[0].Valid), cap(table.Values[1].Floats)}
	}
	var underLock []int
	table.addRow = func() int32 {
		if underLock == nil {
			underLock = sizes()
		}
		return table.allocate()
	}
	for round := range 200 {
		b.Truncate(0)
		for i := range ids {
			b.Columns[0].Ints = append(b.Columns[0].Ints, int64(round*len(ids)+i))
		}
		underLock = nil
		if table.Intern(b.Columns, ids); round > 0 {
			require.Equal(t, underLock, sizes())
		}
	}
}
