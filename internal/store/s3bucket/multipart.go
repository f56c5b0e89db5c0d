package s3bucket

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	// partBytes allows objects of 156 GiB within S3's 10,000 parts.
	partBytes     = 16 << 20
	partsInFlight = 4
)

func (b *Bucket) putLarge(ctx context.Context, key *string, data *io.SectionReader) error {
	err := b.upload(ctx, key, data)
	if codeOf(err) == "NoSuchUpload" {
		// Either a lost reply hid its completion, or someone aborted it. A second upload is right for both.
		return b.upload(ctx, key, data)
	}
	return err
}

func (b *Bucket) upload(ctx context.Context, key *string, data *io.SectionReader) error {
	// S3 takes the checksums of parts only if the upload has announced them.
	var algorithm types.ChecksumAlgorithm
	if b.client.Options().RequestChecksumCalculation == aws.RequestChecksumCalculationWhenSupported {
		algorithm = types.ChecksumAlgorithmCrc32
	}
	var created *s3.CreateMultipartUploadOutput
	if err := b.request(ctx, func(ctx context.Context) (err error) {
		created, err = b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: key, ChecksumAlgorithm: algorithm})
		return err
	}); err != nil {
		return err
	}
	parts, err := b.uploadParts(ctx, key, created.UploadId, algorithm, data)
	if err == nil {
		err = b.request(ctx, func(ctx context.Context) error {
			_, err := b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
				Bucket: &b.name, Key: key, UploadId: created.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
			})
			return err
		})
	}
	if err != nil {
		return errors.Join(err, b.abort(ctx, key, created.UploadId))
	}
	return nil
}

func (b *Bucket) uploadParts(ctx context.Context, key, uploadID *string, algorithm types.ChecksumAlgorithm, data *io.SectionReader) ([]types.CompletedPart, error) {
	parts := make([]types.CompletedPart, (data.Size()+partBytes-1)/partBytes)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsInFlight)
	for i := range parts {
		at := int64(i) * partBytes
		group.Go(func() error {
			return b.request(ctx, func(ctx context.Context) error {
				number := aws.Int32(int32(i + 1))
				part, err := b.client.UploadPart(ctx, &s3.UploadPartInput{
					Bucket: &b.name, Key: key, UploadId: uploadID, PartNumber: number, ChecksumAlgorithm: algorithm,
					Body: io.NewSectionReader(data, at, min(partBytes, data.Size()-at)),
				})
				if err != nil {
					return err
				}
				parts[i] = types.CompletedPart{ETag: part.ETag, PartNumber: number}
				if algorithm != "" {
					parts[i].ChecksumCRC32 = part.ChecksumCRC32
				}
				return nil
			})
		})
	}
	return parts, group.Wait()
}

// abort runs even for a cancelled call, since S3 charges for parts that no listing shows.
func (b *Bucket) abort(ctx context.Context, key, uploadID *string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxSilence)
	defer cancel()
	err := b.request(ctx, func(ctx context.Context) error {
		_, err := b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: key, UploadId: uploadID})
		return err
	})
	if err != nil && codeOf(err) != "NoSuchUpload" {
		return fmt.Errorf("abort the upload: %w", err)
	}
	return nil
}
