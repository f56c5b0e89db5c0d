package keyed

import (
	"cmp"
	"io"

	"github.com/varve-stream/varve/columnar"
)

// These read the state that a Pager has spilled, and leave it there.

func (p *Pager) scratchTables() []*Table {
	tables := make([]*Table, len(p.tables))
	for i, t := range p.tables {
		tables[i] = t.emptyCopy()
	}
	return tables
}

// WriteCold writes, as chunks, every row that is not in memory.
func (p *Pager) WriteCold(to io.Writer) (err error) {
	const atOnce = 1 << 20
	tables, held := p.scratchTables(), 0
	flush := func() {
		for _, t := range tables {
			err = cmp.Or(err, t.WriteAll(to))
			t.Reset()
		}
		held = 0
	}
	scanErr := p.store.Scan([]byte{bundleTag}, []byte{bundleTag + 1}, func(key, bundle []byte) bool {
		owner := key[bundleKeyBytes:]
		if p.resident.FindOne(owner) != Missing {
			return true
		}
		for p.reader.start(bundle); len(p.reader.rest) > 0; {
			p.reader.row(owner, tables)
		}
		held += len(key) + len(bundle)
		if held >= atOnce {
			flush()
		}
		return err == nil
	})
	flush()
	return cmp.Or(err, scanErr)
}

// CopyCold adds the rows of those owners that are not resident to the tables, with the pager's
// columns, that into returns by name. It is for any goroutine that holds the lock, and takes a nil Pager.
func (p *Pager) CopyCold(owners [][]byte, into func(name string) *Table) error {
	if !p.HasSpilled() {
		return nil
	}
	var wanted keyList
	for _, owner := range owners {
		if len(owner) > 0 && (p.hasParts || p.resident.FindOne(owner) == Missing) {
			wanted.addOwner(owner)
		}
	}
	if wanted.len() == 0 {
		return nil
	}
	tables := make([]*Table, len(p.tables))
	for i, t := range p.tables {
		tables[i] = into(t.name)
		if tables[i] == nil {
			tables[i] = t.emptyCopy()
		}
	}
	if p.hasParts {
		return p.copyColdParts(wanted.sorted(), tables)
	}
	_, err := p.copyBundles(&wanted, tables)
	return err
}

func (p *Pager) copyBundles(wanted *keyList, tables []*Table) (found int, err error) {
	var reader bundleReader
	keys := wanted.sorted()
	err = p.store.Get(keys, func(at int, bundle []byte) {
		owner := keys[at][bundleKeyBytes:]
		for reader.start(bundle); len(reader.rest) > 0; {
			reader.row(owner, tables)
		}
		found++
	})
	return found, err
}

// EachSpilled calls each, until it returns false, with every owner that the spill store has. Some are also resident.
// It is for any goroutine, which has seen HasSpilled under the lock and has let the lock go.
func (p *Pager) EachSpilled(each func(owner []byte) bool) error {
	scratch := columnar.NewBatch(p.owner)
	return p.store.Scan([]byte{bundleTag}, []byte{bundleTag + 1}, func(key, _ []byte) bool {
		if !p.hasParts {
			return each(key[bundleKeyBytes:])
		}
		owner, isFirst := wholeOwner(key[bundleKeyBytes:], scratch)
		return !isFirst || each(owner)
	})
}
