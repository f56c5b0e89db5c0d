package cli

import (
	"context"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/statestore/s3store"
)

// storeFlags is the one place where flags become a store.
type storeFlags struct {
	state      string
	s3Endpoint string
	retention  statestore.Retention
}

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:/`)

func (f *storeFlags) bindStore(flags *pflag.FlagSet) {
	flags.StringVar(&f.state, "state", "", "the `DIR` or s3://BUCKET/PREFIX that all members keep the job's state in, or none (required)")
	f.bindEndpoint(flags)
}

func (f *storeFlags) bindEndpoint(flags *pflag.FlagSet) {
	flags.StringVar(&f.s3Endpoint, "s3-endpoint", "", "the `URL` of an S3 server other than AWS; AWS_ENDPOINT_URL by default")
}

func isOnS3(state string) bool { return strings.HasPrefix(state, "s3://") }

func (f *storeFlags) openStore() (store statestore.ColumnarStateStore, err error) {
	location, onS3 := strings.CutPrefix(f.state, "s3://")
	switch scheme := urlScheme.FindString(f.state); {
	case f.state == "":
		return nil, wrongCallf("--state is required: give the directory or s3://BUCKET/PREFIX that all members keep the job's state in, or none to keep nothing")
	case onS3:
		bucket, prefix, _ := strings.Cut(location, "/")
		// Opening reads only the environment and local files, so there is no wait to cancel.
		store, err = s3store.New(context.Background(), s3store.Config{Bucket: bucket, Prefix: prefix, Endpoint: f.s3Endpoint, Retention: f.retention})
	case scheme != "":
		return nil, wrongCallf("--state does not support %s/ URLs: give a directory that all members share, or s3://BUCKET/PREFIX", scheme)
	case f.state == "none":
		return statestore.None(), nil
	case f.s3Endpoint != "":
		return nil, wrongCallf("--s3-endpoint is set, but --state %s is a directory: write it as s3://BUCKET/PREFIX", f.state)
	default:
		store, err = statestore.NewFileColumnarStateStore(f.state, f.retention)
	}
	if err != nil {
		return nil, wrongCall{err}
	}
	return store, nil
}
