package s3bucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
)

const credentialsTimeout = 30 * time.Second

// Config says where the blobs are. Only Bucket is required: the endpoint and
// region default to what the AWS environment variables and files say.
type Config struct {
	Bucket, Prefix, Endpoint, Region string
}

var validBucket = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`).MatchString

// New returns the bucket, with credentials from the usual AWS chain. It sends no request.
func New(ctx context.Context, c Config) (*Bucket, error) {
	b := &Bucket{name: c.Bucket, prefix: strings.Trim(c.Prefix, "/"), maxSilence: maxSilence, firstBackoff: firstBackoff}
	if !validBucket(c.Bucket) {
		// The name is not repeated, since it may be the KEY:SECRET@BUCKET that some tools take.
		return nil, errors.New("an S3 bucket needs a name of letters, digits, dots, hyphens and underscores; credentials and the endpoint are set apart from it")
	}
	if b.prefix != "" {
		// Servers and proxies differ on whether they tidy such paths.
		if !fs.ValidPath(b.prefix) || b.prefix == "." {
			return nil, fmt.Errorf(`the S3 prefix %q must be UTF-8, with no empty, "." or ".." part`, c.Prefix)
		}
		b.prefix += "/"
	}
	shared, err := config.LoadDefaultConfig(ctx, config.WithRegion(c.Region), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(credentialsTimeout)))
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	}
	b.client = s3.NewFromConfig(shared, c.apply, func(o *s3.Options) {
		// Not every server takes the SDK's checksum trailers, so only AWS gets them unasked.
		if o.BaseEndpoint != nil && !slices.ContainsFunc(shared.ConfigSources, choosesChecksums) {
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})
	switch options := b.client.Options(); {
	case options.BaseEndpoint != nil && !validEndpoint(*options.BaseEndpoint):
		return nil, errors.New("the S3 endpoint must be a URL such as https://HOST:PORT, without credentials or a query")
	case options.Region == "":
		return nil, fmt.Errorf("the region of %s is not set: set AWS_REGION, or give the endpoint of a server other than AWS", b)
	}
	return b, nil
}

func (c Config) apply(o *s3.Options) {
	if c.Endpoint != "" {
		o.BaseEndpoint = &c.Endpoint
	}
	o.UsePathStyle = o.BaseEndpoint != nil
	if o.UsePathStyle && o.Region == "" {
		o.Region = "us-east-1"
	}
	// The SDK's retries would not cover reading a body, so Bucket.request makes them all.
	o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
	o.APIOptions = append(o.APIOptions, leaveEncodingUnsigned)
	// Each file carries a checksum of its own.
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = client.WithTimeout(0) // a large object may take long, so long as it moves
	}
	o.HTTPClient = watchedClient{o.HTTPClient}
}

func choosesChecksums(source any) bool {
	switch source := source.(type) {
	case config.EnvConfig:
		return source.RequestChecksumCalculation != aws.RequestChecksumCalculationUnset
	case config.SharedConfig:
		return source.RequestChecksumCalculation != aws.RequestChecksumCalculationUnset
	}
	return false
}

// leaveEncodingUnsigned has the SDK set Accept-Encoding after it signs, since
// Google Cloud Storage rewrites that header before it checks the signature.
func leaveEncodingUnsigned(stack *middleware.Stack) error {
	setsHeader, err := stack.Finalize.Remove("DisableAcceptEncodingGzip")
	if err != nil {
		return err
	}
	return stack.Finalize.Add(setsHeader, middleware.After)
}

func validEndpoint(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && u.RawQuery == ""
}
