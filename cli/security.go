package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const mechanisms = "plain, scram-sha-256, scram-sha-512, oauth or aws-msk-iam"

// securityFlags say how to encrypt and log in. None takes a secret as its
// value, since any user of the machine can read a command line.
type securityFlags struct {
	tls             bool
	ca, cert, key   string
	mechanism, user string
	passwordFile    string
	oauth           oauthFlags
}

func (f *securityFlags) bind(flags *pflag.FlagSet) {
	flags.BoolVar(&f.tls, "tls", false, "reach the brokers over TLS; the other --tls flags imply it")
	flags.StringVar(&f.ca, "tls-ca", "", "trust the authorities in this PEM `FILE`, in place of the system's")
	flags.StringVar(&f.cert, "tls-cert", "", "the PEM `FILE` of a client certificate, for mutual TLS")
	flags.StringVar(&f.key, "tls-key", "", "the PEM `FILE` of that certificate's key")
	flags.StringVar(&f.mechanism, "sasl", "", "log in by this `MECHANISM`: "+mechanisms)
	flags.StringVar(&f.user, "sasl-user", "", "the `USER` for plain and scram")
	flags.StringVar(&f.passwordFile, "sasl-password-file", "", "the `FILE` that holds the password, in place of $VARVE_SASL_PASSWORD")
	f.oauth.bind(flags)
}

// encryption returns nil for none.
func (f *securityFlags) encryption() (*tls.Config, error) {
	// MSK offers IAM only over TLS, and the signed request could be replayed by anyone who saw it.
	if !f.tls && cmp.Or(f.ca, f.cert, f.key) == "" && !strings.EqualFold(f.mechanism, mskIAM) {
		return nil, nil
	}
	return clientTLS("--tls", f.ca, f.cert, f.key)
}

// clientTLS takes the values of the flags prefix-ca, prefix-cert and prefix-key.
func clientTLS(prefix, ca, cert, key string) (*tls.Config, error) {
	authorities, err := readAuthorities(prefix+"-ca", ca)
	config := &tls.Config{RootCAs: authorities}
	if err != nil || cert == "" && key == "" {
		return config, err
	}
	load, err := keyPair(prefix, cert, key)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return load() }
	return config, err
}

// readAuthorities returns nil, which means the system's, if there is no path.
func readAuthorities(flag, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	authorities, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s: %s holds no PEM certificate", flag, path)
	}
	return pool, nil
}

// keyPair returns what reads the files for each connection, so that a renewed certificate needs no restart.
func keyPair(prefix, cert, key string) (load func() (*tls.Certificate, error), err error) {
	if cert == "" || key == "" {
		return nil, fmt.Errorf("%s-cert and %[1]s-key go together: give both, even if they are one file", prefix)
	}
	load = func() (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s-cert and %[1]s-key: %w", prefix, err)
		}
		return &pair, nil
	}
	_, err = load()
	return load, err
}

// login returns nil for none.
func (f *securityFlags) login() (sasl.Mechanism, error) {
	password := secret{"--sasl-password-file", f.passwordFile, "VARVE_SASL_PASSWORD"}
	asScram := func(context.Context) (scram.Auth, error) {
		pass, err := password.read()
		return scram.Auth{User: f.user, Pass: pass}, err
	}
	hasUser := f.user != "" || f.passwordFile != ""
	var mechanism sasl.Mechanism
	switch strings.ToLower(f.mechanism) {
	case "":
		if hasUser || f.oauth.isGiven() {
			return nil, fmt.Errorf("credentials need --sasl, which is %s", mechanisms)
		}
		return nil, nil
	case "oauth":
		if hasUser {
			return nil, errors.New("--sasl oauth takes a token or a client's credentials, and no user or password")
		}
		return f.oauth.mechanism()
	case mskIAM:
		if hasUser || f.oauth.isGiven() {
			return nil, errors.New("--sasl aws-msk-iam takes its credentials from the usual AWS chain, and no other --sasl flag")
		}
		return mskMechanism()
	case "plain":
		mechanism = plain.Plain(func(context.Context) (plain.Auth, error) {
			pass, err := password.read()
			return plain.Auth{User: f.user, Pass: pass}, err
		})
	case "scram-sha-256":
		mechanism = scram.Sha256(asScram)
	case "scram-sha-512":
		mechanism = scram.Sha512(asScram)
	default:
		return nil, fmt.Errorf("--sasl is %s, not %q", mechanisms, f.mechanism)
	}
	if f.user == "" || f.oauth.isGiven() {
		return nil, fmt.Errorf("--sasl %s takes --sasl-user and a password, and none of the flags of oauth", f.mechanism)
	}
	_, err := password.read()
	return mechanism, err
}

// secret is read at each connection, so that it can change under a running job.
type secret struct{ flag, file, variable string }

func (s secret) isGiven() bool { return s.file != "" || os.Getenv(s.variable) != "" }

func (s secret) read() (string, error) {
	if s.file == "" {
		if text := os.Getenv(s.variable); text != "" {
			return text, nil
		}
		return "", fmt.Errorf("logging in needs a secret: give %s, or set %s", s.flag, s.variable)
	}
	content, err := os.ReadFile(s.file)
	if err != nil {
		// The path is left out, in case it is the secret itself, given by mistake.
		return "", fmt.Errorf("cannot read the file that %s names: %w", s.flag, errors.Unwrap(err))
	}
	if text := strings.TrimRight(string(content), "\r\n"); text != "" {
		return text, nil
	}
	return "", fmt.Errorf("%s: %s is empty", s.flag, s.file)
}
