// Package s3bucket keeps named blobs under a prefix of an S3 bucket.
//
// A request that was given up may still be carried out later. The segment store
// bears that, for the reasons under "Late requests" in docs/store-format.md.
package s3bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Bucket is a segstore.Bucket. It is safe for concurrent use.
type Bucket struct {
	client *s3.Client
	name   string
	// prefix is empty or ends in a slash.
	prefix string
	// maxSilence and firstBackoff are fields so that tests need not wait for them.
	maxSilence, firstBackoff time.Duration
	exists                   atomic.Bool
}

// String returns the bucket and prefix as a URL.
func (b *Bucket) String() string { return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix, "/") }

// Metered tells the store that S3 charges for each request.
func (b *Bucket) Metered() bool { return true }

// Put stores data under name. After an error the name holds the old data or all of the new.
func (b *Bucket) Put(ctx context.Context, name string, data []byte) error {
	return b.PutFrom(ctx, name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

// PutFrom is Put for an object that may be too large to hold. Each attempt reads its part afresh.
func (b *Bucket) PutFrom(ctx context.Context, name string, data *io.SectionReader) error {
	if err := b.checkExists(ctx); err != nil {
		return err
	}
	if data.Size() > partBytes {
		return b.putLarge(ctx, b.key(name), data)
	}
	return b.request(ctx, func(ctx context.Context) error {
		_, err := b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: b.key(name), Body: io.NewSectionReader(data, 0, data.Size())})
		return err
	})
}

// Get returns the data under name, or an error that matches fs.ErrNotExist.
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, error) {
	if err := b.checkExists(ctx); err != nil {
		return nil, err
	}
	var data []byte
	err := b.request(ctx, func(ctx context.Context) error {
		object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(name)})
		if err != nil {
			return err
		}
		defer object.Body.Close()
		if data, err = readAll(object.Body, aws.ToInt64(object.ContentLength)); err != nil {
			return brokenReply{err}
		}
		return nil
	})
	// A bare 404 may come from a proxy or a wrong endpoint, so only S3's own word counts.
	if codeOf(err) == "NoSuchKey" {
		return nil, fs.ErrNotExist
	}
	return data, err
}

func readAll(body io.Reader, announcedBytes int64) ([]byte, error) {
	const maxTrustedBytes = 1 << 30
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(announcedBytes, 0), maxTrustedBytes)+bytes.MinRead))
	_, err := buffer.ReadFrom(body)
	return buffer.Bytes(), err
}

// Delete removes name if it exists.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	if err := b.checkExists(ctx); err != nil {
		return err
	}
	err := b.request(ctx, func(ctx context.Context) error {
		_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(name)})
		return err
	})
	if codeOf(err) == "NoSuchKey" {
		return nil
	}
	return err
}

// List returns, sorted, the names at any depth under prefix.
func (b *Bucket) List(ctx context.Context, prefix string) ([]string, error) {
	var names []string
	input := s3.ListObjectsV2Input{Bucket: &b.name, Prefix: b.key(prefix)}
	for {
		page, err := b.listPage(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			if name, ours := strings.CutPrefix(aws.ToString(object.Key), b.prefix); ours {
				names = append(names, name)
			}
		}
		if !*page.IsTruncated {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
		if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(input.ContinuationToken) {
			return nil, errors.New("the server cut a listing short without saying where it goes on")
		}
		input.ContinuationToken = page.NextContinuationToken
	}
}

func (b *Bucket) listPage(ctx context.Context, input s3.ListObjectsV2Input) (page *s3.ListObjectsV2Output, err error) {
	err = b.request(ctx, func(ctx context.Context) (err error) {
		// The SDK reads any empty or foreign reply as a listing of nothing.
		if page, err = b.client.ListObjectsV2(ctx, &input); err == nil && page.IsTruncated == nil {
			return brokenReply{errors.New("the reply is not an S3 listing; check the endpoint")}
		}
		return err
	})
	if err == nil {
		b.exists.Store(true)
	}
	return page, err
}

// checkExists asks once. Some servers make a missing bucket on the first write,
// or answer a read in it as if only the key were missing.
func (b *Bucket) checkExists(ctx context.Context) error {
	if b.exists.Load() {
		return nil
	}
	if _, err := b.listPage(ctx, s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &b.prefix, MaxKeys: aws.Int32(1)}); err != nil {
		return fmt.Errorf("look for the bucket: %w", err)
	}
	return nil
}

func (b *Bucket) key(name string) *string { return aws.String(b.prefix + name) }
