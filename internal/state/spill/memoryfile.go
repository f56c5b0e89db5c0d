package spill

import "io"

const pageBytes = 64 << 10

// memoryFile grows by pages, so that what it holds is never copied. All but the last are full.
type memoryFile struct {
	pages []*[pageBytes]byte
	size  int64
}

func (f *memoryFile) Write(data []byte) (n int, _ error) {
	for n < len(data) {
		if f.size%pageBytes == 0 {
			f.pages = append(f.pages, new([pageBytes]byte))
		}
		copied := copy(f.pages[f.size/pageBytes][f.size%pageBytes:], data[n:])
		n, f.size = n+copied, f.size+int64(copied)
	}
	return n, nil
}

func (f *memoryFile) ReadAt(into []byte, at int64) (n int, _ error) {
	if at < 0 || at+int64(len(into)) > f.size {
		return 0, io.ErrUnexpectedEOF
	}
	for n < len(into) {
		copied := copy(into[n:], f.pages[at/pageBytes][at%pageBytes:])
		n, at = n+copied, at+int64(copied)
	}
	return n, nil
}

func (*memoryFile) Close() error { return nil }
