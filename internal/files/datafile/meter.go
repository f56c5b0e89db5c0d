package datafile

import (
	"context"
	"io"
)

// meter reports progress, and stops a read whose context is over.
type meter struct {
	ctx         context.Context
	from        io.Reader
	read, total int64
	progress    func(read, total int64)
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.from.Read(p)
	m.read += int64(n)
	if n > 0 && m.progress != nil {
		m.progress(m.read, m.total)
	}
	return n, err
}

// finish reports the end of a file that was read around the meter.
func (m *meter) finish() {
	if m.progress != nil {
		m.progress(m.total, m.total)
	}
}

// interruptible lets ctx end a wait on a silent pipe or terminal, which has no
// deadlines. Its goroutine lasts until the read that it is in returns.
func interruptible(ctx context.Context, from io.Reader) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
		defer stop()
		_, err := io.Copy(writer, from)
		writer.CloseWithError(err)
	}()
	return reader
}
