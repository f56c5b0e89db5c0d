package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
	"github.com/twmb/franz-go/pkg/sasl"
	saslaws "github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/varve-stream/varve/internal/kafka"
)

const (
	mskIAM = "aws-msk-iam"
	// awsCredentialsTimeout is below the wait for a first broker, so that the error names the right culprit.
	awsCredentialsTimeout = 10 * time.Second
	// awsRenewalMargin keeps a session, which ends with its credentials, from starting on ones that are about to expire.
	awsRenewalMargin = 5 * time.Minute
)

// mskMechanism reads only the environment and local files. Credentials are fetched when a connection needs them.
func mskMechanism() (sasl.Mechanism, error) {
	shared, err := config.LoadDefaultConfig(context.Background(), config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = awsRenewalMargin }))
	if err != nil {
		return nil, fmt.Errorf("--sasl %s: read the AWS configuration: %w", mskIAM, err)
	}
	return saslaws.ManagedStreamingIAM(func(ctx context.Context) (saslaws.Auth, error) {
		ctx, cancel := context.WithTimeout(ctx, awsCredentialsTimeout)
		defer cancel()
		found, err := shared.Credentials.Retrieve(ctx)
		if err != nil {
			return saslaws.Auth{}, kafka.LoginError{Err: fmt.Errorf("found no AWS credentials: set AWS_PROFILE or AWS_ACCESS_KEY_ID, or give the process a role (%w)", err)}
		}
		return saslaws.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken}, nil
	}), nil
}
