package tablefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	parquet "github.com/parquet-go/parquet-go/format"
)

// A page's header is mostly a few bytes, but may hold its least and greatest values whole.
const usualHeaderBytes, maxHeaderBytes = 256, 64 << 20

// leaf reads one stored column of a row group, a page at a time.
type leaf struct {
	physical parquet.Type
	// width is that of a fixed-length byte array.
	width int
	kind  arrow.DataType
	// full is the level of a value, and the highest that an entry may have.
	full level

	file    io.ReaderAt
	chunk   columnChunk
	at, end int64
	// unread counts the entries in the pages to come.
	unread     int64
	dictionary arrow.Array
	page       page
}

// page has an entry for each value, null and empty list.
type page struct {
	entries, next int
	// defined and repeated are nil where the level is always 0.
	defined, repeated []uint8
	values            arrow.Array
	// indexes are set when the values are a dictionary.
	indexes []uint32
	taken   int
}

// take passes an entry that has a value.
func (p *page) take() (values arrow.Array, at int) {
	at = p.taken
	if p.indexes != nil {
		at = int(p.indexes[at])
	}
	p.next++
	p.taken++
	return p.values, at
}

func (l *leaf) start(file io.ReaderAt, end int64, chunk columnChunk) {
	l.file, l.chunk, l.end = file, chunk, end
	l.dictionary, l.page = nil, page{}
	l.at, l.unread = chunk.Metadata.DataAt, chunk.Metadata.Entries
	if at := chunk.Metadata.DictionaryAt; at > 0 && at < l.at {
		l.at = at
	}
}

func (l *leaf) ended() bool { return l.unread == 0 && l.page.next == l.page.entries }

// peek returns the level of the next entry.
func (l *leaf) peek() (next level, err error) {
	for l.page.next == l.page.entries {
		if err := safely(l.readPage); err != nil {
			return next, damaged(err)
		}
	}
	if l.page.defined != nil {
		next.defined = l.page.defined[l.page.next]
	}
	if l.page.repeated != nil {
		next.repeated = l.page.repeated[l.page.next]
	}
	return next, nil
}

func (l *leaf) readPage() error {
	switch {
	case l.chunk.OtherFile != "":
		return fmt.Errorf("its rows are in another file, %.100q", l.chunk.OtherFile)
	case l.unread <= 0:
		return errors.New("the column has fewer rows than its row group")
	case l.chunk.Metadata.Type != l.physical:
		return errors.New("the column does not have the type that the schema gives")
	}
	header, body, err := l.readStored()
	if err != nil {
		return err
	}
	codec, size := l.chunk.Metadata.Codec, int(header.UncompressedPageSize)
	switch {
	case header.Type == parquet.DictionaryPage && header.DictionaryPageHeader.Valid:
		if body, err = unpack(codec, body, size); err == nil {
			l.dictionary, err = l.decodeValues(parquet.Plain, body, int(header.DictionaryPageHeader.V.NumValues))
		}
		return err
	case header.Type == parquet.DataPage && header.DataPageHeader.Valid:
		return l.decodeV1(header.DataPageHeader.V, body, size)
	case header.Type == parquet.DataPageV2 && header.DataPageHeaderV2.Valid:
		return l.decodeV2(header.DataPageHeaderV2.V, body, size)
	case header.Type == parquet.IndexPage:
		return nil
	}
	return errors.New("a page is of no known kind")
}

func (l *leaf) readStored() (header parquet.PageHeader, body []byte, err error) {
	if l.at < 0 || l.at >= l.end {
		return header, nil, errors.New("a page starts outside the file")
	}
	var size int
	for window := int64(usualHeaderBytes); ; window *= 8 {
		data := make([]byte, min(window, l.end-l.at))
		if _, err := l.file.ReadAt(data, l.at); err != nil {
			return header, nil, err
		}
		if size, err = decodeThrift(data, &header); err == nil {
			break
		} else if window >= min(l.end-l.at, maxHeaderBytes) {
			return header, nil, fmt.Errorf("a page's header: %w", err)
		}
	}
	l.at += int64(size)
	if stored := int64(header.CompressedPageSize); stored < 0 || stored > l.end-l.at {
		return header, nil, errors.New("a page ends outside the file")
	}
	body = make([]byte, bounded(int(header.CompressedPageSize)))
	if _, err := l.file.ReadAt(body, l.at); err != nil {
		return header, nil, err
	}
	l.at += int64(len(body))
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(body) {
		return header, nil, errors.New("a page does not match its checksum")
	}
	return header, body, nil
}

func (l *leaf) beginPage(entries int32) error {
	if entries < 0 || int64(entries) > l.unread {
		return errors.New("a page has more values than its column")
	}
	bounded(4 * int(entries))
	l.unread -= int64(entries)
	l.page = page{entries: int(entries)}
	return nil
}

// decodeV1 reads a page that is compressed whole.
func (l *leaf) decodeV1(header parquet.DataPageHeader, body []byte, size int) (err error) {
	if err := l.beginPage(header.NumValues); err != nil {
		return err
	}
	if body, err = unpack(l.chunk.Metadata.Codec, body, size); err != nil {
		return err
	}
	if l.page.repeated, body, err = cutLevels(header.RepetitionLevelEncoding, body, l.full.repeated, l.page.entries); err != nil {
		return err
	}
	if l.page.defined, body, err = cutLevels(header.DefinitionLevelEncoding, body, l.full.defined, l.page.entries); err != nil {
		return err
	}
	return l.endPage(header.Encoding, body)
}

func cutLevels(encoding parquet.Encoding, body []byte, highest uint8, count int) (levels, rest []byte, err error) {
	if highest == 0 {
		return nil, body, nil
	}
	if width := bits.Len8(highest); encoding == parquet.BitPacked {
		size := (count*width + 7) / 8
		levels, err = (&bitpacked.Encoding{BitWidth: width}).DecodeLevels(nil, body[:size])
		return levels[:count], body[size:], err
	}
	end := 4 + int(binary.LittleEndian.Uint32(body))
	levels, err = decodeLevels(body[4:end], highest, count)
	return levels, body[end:], err
}

func decodeLevels(data []byte, highest uint8, count int) ([]uint8, error) {
	if highest == 0 {
		return nil, nil
	}
	return decodeRuns[uint8](data, bits.Len8(highest), count, int(highest)+1)
}

// decodeV2 reads a page whose levels are not compressed.
func (l *leaf) decodeV2(header parquet.DataPageHeaderV2, body []byte, size int) (err error) {
	if err := l.beginPage(header.NumValues); err != nil {
		return err
	}
	middle := int(header.RepetitionLevelsByteLength)
	end := middle + int(header.DefinitionLevelsByteLength)
	if l.page.repeated, err = decodeLevels(body[:middle], l.full.repeated, l.page.entries); err != nil {
		return err
	}
	if l.page.defined, err = decodeLevels(body[middle:end], l.full.defined, l.page.entries); err != nil {
		return err
	}
	body = body[end:]
	if header.IsCompressed.V || !header.IsCompressed.Valid {
		if body, err = unpack(l.chunk.Metadata.Codec, body, size-end); err != nil {
			return err
		}
	}
	return l.endPage(header.Encoding, body)
}

func (l *leaf) endPage(encoding parquet.Encoding, data []byte) (err error) {
	count := l.page.entries
	for _, defined := range l.page.defined {
		if defined < l.full.defined {
			count--
		}
	}
	switch {
	case count == 0:
	case encoding != parquet.PlainDictionary && encoding != parquet.RLEDictionary: //nolint:staticcheck // old files still have it
		l.page.values, err = l.decodeValues(encoding, data, count)
	case l.dictionary == nil:
		err = errors.New("a page's dictionary is missing")
	default:
		l.page.values = l.dictionary
		l.page.indexes, err = decodeRuns[uint32](data[1:], int(data[0]), count, l.dictionary.Len())
	}
	return err
}
