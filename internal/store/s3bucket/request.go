package s3bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
)

const (
	maxAttempts = 6
	// firstBackoff doubles with each attempt, so the waits of one request add up to 3.1 s at most.
	firstBackoff = 100 * time.Millisecond
	// maxSilence is how long an attempt may go without moving a byte.
	maxSilence = 10 * time.Second
)

// brokenReply is a reply that stopped or made no sense.
type brokenReply struct{ error }

func (r brokenReply) Unwrap() error { return r.error }

// request makes attempts until one succeeds or fails for a reason that lasts.
func (b *Bucket) request(ctx context.Context, send func(context.Context) error) error {
	backoff := retry.Backoff{First: b.firstBackoff}
	for attempt := 1; ; attempt++ {
		err := b.attempt(ctx, send)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !passes(err):
			return b.explain(err)
		case attempt == maxAttempts:
			return fmt.Errorf("gave up after %d attempts: %w", attempt, err)
		}
		if retry.Sleep(ctx, backoff.Next()) != nil {
			return ctx.Err()
		}
	}
}

// progressKey finds, in an attempt's context, the func that puts off its deadline.
type progressKey struct{}

func (b *Bucket) attempt(ctx context.Context, send func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := time.AfterFunc(b.maxSilence, cancel)
	defer deadline.Stop()
	err := send(context.WithValue(ctx, progressKey{}, func() { deadline.Reset(b.maxSilence) }))
	if err != nil && ctx.Err() != nil {
		// It must not match context.Canceled, which callers take for their own shutdown.
		return brokenReply{fmt.Errorf("the server was silent for %s", b.maxSilence)}
	}
	return err
}

// watchedClient reports each read of a request's or a reply's body as progress.
type watchedClient struct{ s3.HTTPClient }

func (c watchedClient) Do(request *http.Request) (*http.Response, error) {
	progress, watched := request.Context().Value(progressKey{}).(func())
	if watched && request.Body != nil && request.Body != http.NoBody {
		request.Body = watchedBody{request.Body, progress}
	}
	response, err := c.HTTPClient.Do(request)
	if watched && err == nil {
		response.Body = watchedBody{response.Body, progress}
	}
	return response, err
}

type watchedBody struct {
	io.ReadCloser
	progress func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.progress()
	return b.ReadCloser.Read(p)
}

func passes(err error) bool {
	return errors.As(err, new(brokenReply)) || errors.As(err, new(*smithy.DeserializationError)) && statusOf(err) == http.StatusOK ||
		statusOf(err) == http.StatusTooManyRequests || codeOf(err) == "InternalError" || codeOf(err) == "OperationAborted" ||
		awsretry.IsErrorRetryables(awsretry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// explain says what to do about the failures that need a person, and marks them so that a member exits.
func (b *Bucket) explain(err error) error {
	switch codeOf(err) {
	case "NoSuchBucket", "InvalidBucketName":
		return fatal.Errorf("bucket %q does not exist: create it, or check its name and the endpoint: %w", b.name, err)
	case "AccessDenied", "AllAccessDisabled":
		return fatal.Errorf("access is denied: allow s3:ListBucket on the bucket, and s3:GetObject, s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload under the prefix: %w", err)
	case "InvalidAccessKeyId", "SignatureDoesNotMatch":
		return fatal.Errorf("access is denied, because the server does not accept the credentials: check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile: %w", err)
	case "PermanentRedirect", "AuthorizationHeaderMalformed":
		return fatal.Errorf("bucket %q is in another region: set AWS_REGION to it: %w", b.name, err)
	}
	return err
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[smithy.APIError](err); ok {
		return failure.ErrorCode()
	}
	return ""
}

func statusOf(err error) int {
	if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failure.Response != nil && failure.Response.Response != nil {
		return failure.HTTPStatusCode()
	}
	return 0
}
