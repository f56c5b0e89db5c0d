package s3bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/varve-stream/varve/internal/base/fatal"
)

// rangeBytes is how much of an object one request fetches. Each is tried again on its
// own, and has ended before its bytes are used, so a slow reader is never a silent server.
const rangeBytes = 8 << 20

type objectRange struct {
	data []byte
	// size and etag are the whole object's.
	size int64
	etag string
	err  error
}

// Open is Get for an object that may be too large to hold. It fetches one range ahead of the reader.
func (b *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := b.checkExists(ctx); err != nil {
		return nil, err
	}
	first := b.getRange(ctx, name, 0, nil)
	switch code := codeOf(first.err); {
	case code == "NoSuchKey":
		return nil, fs.ErrNotExist
	case first.err != nil && code != "InvalidRange": // an empty object has no range
		return nil, first.err
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &rangeReader{unread: first.data, ahead: make(chan objectRange), cancel: cancel}
	go func() {
		defer close(r.ahead)
		// The reader is done with one range when it takes the next, so two buffers do.
		held, spare := first.data, []byte(nil)
		for at := int64(len(first.data)); at < first.size; at += int64(len(held)) {
			next := b.getRange(ctx, name, at, spare)
			if next.err == nil && (next.etag != first.etag || next.size != first.size) {
				next.err = errors.New("the object was replaced while it was being read")
			}
			r.ahead <- next
			if next.err != nil {
				return
			}
			held, spare = next.data, held
		}
	}()
	return r, nil
}

func (b *Bucket) getRange(ctx context.Context, name string, at int64, buffer []byte) (got objectRange) {
	got.err = b.request(ctx, func(ctx context.Context) error {
		object, err := b.client.GetObject(ctx, &s3.GetObjectInput{
			Bucket: &b.name, Key: b.key(name), Range: aws.String(fmt.Sprintf("bytes=%d-%d", at, at+rangeBytes-1)),
		})
		if err != nil {
			return err
		}
		defer object.Body.Close()
		if object.ContentRange == nil && at == 0 { // the server may ignore a range, and send all
			got.data, err = readAll(object.Body, aws.ToInt64(object.ContentLength))
			got.size = int64(len(got.data))
		} else {
			span, total, _ := strings.Cut(aws.ToString(object.ContentRange), "/")
			got.size, err = strconv.ParseInt(total, 10, 64)
			length := min(got.size-at, rangeBytes)
			if err != nil || length <= 0 || span != fmt.Sprintf("bytes %d-%d", at, at+length-1) {
				return brokenReply{fmt.Errorf("the server sent the range %q for one from byte %d", aws.ToString(object.ContentRange), at)}
			}
			if int64(cap(buffer)) < length {
				buffer = make([]byte, length)
			}
			got.data = buffer[:length]
			_, err = io.ReadFull(object.Body, got.data)
		}
		got.etag = aws.ToString(object.ETag)
		if err != nil {
			return brokenReply{err}
		}
		return nil
	})
	return got
}

type rangeReader struct {
	unread []byte
	err    error
	ahead  chan objectRange
	cancel func()
}

func (r *rangeReader) Read(into []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		switch next, more := <-r.ahead; {
		case !more:
			r.err = io.EOF
		case next.err == nil:
			r.unread = next.data
		case !fatal.Is(next.err) && (errors.Is(next.err, io.EOF) || errors.Is(next.err, io.ErrUnexpectedEOF)):
			r.err = errors.New(next.err.Error()) // a broken connection must not pass for a file that is cut short
		default:
			r.err = next.err
		}
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, r.err
}

func (r *rangeReader) Close() error {
	r.cancel()
	for range r.ahead { //nolint:revive // waits for the fetching to end
	}
	return nil
}
