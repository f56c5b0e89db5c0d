// Package s3store is the state store on Amazon S3, or on a server that speaks its protocol.
package s3store

import (
	"context"

	"github.com/varve-stream/varve/internal/store/s3bucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Config says where a store is. Only Bucket is required.
type Config struct {
	// Bucket must exist.
	Bucket string
	// Prefix is the job's own folder in the bucket.
	Prefix string
	// Endpoint is the URL of a server other than AWS: AWS_ENDPOINT_URL by default.
	Endpoint string
	// Region defaults to AWS_REGION or the profile's, and then, with an endpoint, to us-east-1.
	Region string
	// Retention says which epochs stay: the newest 100 by default.
	Retention statestore.Retention
}

type facade = segstore.Facade

// Store is the store in a bucket, which all members of a group share. It has
// the methods of [statestore.FileColumnarStateStore].
type Store struct{ facade }

var _ interface {
	statestore.ColumnarStateStore
	statestore.EpochLister
	statestore.EpochRetainer
} = (*Store)(nil)

// New opens the store, with credentials from the usual AWS chain. It sends no
// request, so a missing bucket or denied access shows at the first use.
func New(ctx context.Context, config Config) (*Store, error) {
	bucket, err := s3bucket.New(ctx, s3bucket.Config{Bucket: config.Bucket, Prefix: config.Prefix, Endpoint: config.Endpoint, Region: config.Region})
	if err != nil {
		return nil, err
	}
	methods, err := segstore.NewFacade(bucket, config.Retention.Epochs, config.Retention.Age)
	if err != nil {
		return nil, err
	}
	return &Store{methods}, nil
}
