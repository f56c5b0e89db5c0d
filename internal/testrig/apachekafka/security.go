package apachekafka

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	tlsListener    = "TLS"
	mutualListener = "MUTUAL"
	saslListener   = "SASL"
)

// Security says how to reach a secure cluster. Clients without a name, as on
// [Cluster.Addrs] and TLS, may do anything. A named one has only the ACLs that
// a test gives it.
type Security struct {
	// TLS asks nothing of a client, and MutualTLS asks for a certificate. SASL is
	// over TLS: PLAIN, SCRAM for users that a test adds, and OAUTHBEARER with unsigned tokens.
	TLS, MutualTLS, SASL []string
	// CAFile, CertFile and KeyFile are PEM. The certificate is User's.
	CAFile, CertFile, KeyFile string
	// User and Password are the account for PLAIN.
	User, Password string
}

// Security is zero unless the cluster is Secure.
func (c *Cluster) Security() Security { return c.security }

const secureSettings = `
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location=%s
ssl.truststore.type=PEM
ssl.truststore.location=%s
ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/,DEFAULT
listener.name.mutual.ssl.client.auth=required
listener.name.sasl.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%s="%s";
listener.name.sasl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
`

// secure makes fresh certificates and a password, and returns the settings that use them.
func (c *Cluster) secure() (string, error) {
	file := func(name string) string { return filepath.Join(c.config.Dir, name) }
	s := Security{
		TLS: c.addrs(tlsListener), MutualTLS: c.addrs(mutualListener), SASL: c.addrs(saslListener),
		CAFile: file("ca.pem"), CertFile: file("client.pem"), KeyFile: file("client.key"), User: "job", Password: rand.Text(),
	}
	ca, err := issue("test CA", nil)
	if err != nil {
		return "", err
	}
	broker, brokerErr := issue("broker", ca)
	client, clientErr := issue(s.User, ca)
	if err := errors.Join(brokerErr, clientErr); err != nil {
		return "", err
	}
	c.security = s
	return fmt.Sprintf(secureSettings, file("broker.pem"), s.CAFile, s.User, s.Password), errors.Join(
		os.WriteFile(s.CAFile, ca.certPEM, 0o600),
		os.WriteFile(s.CertFile, client.certPEM, 0o600),
		os.WriteFile(s.KeyFile, client.keyPEM, 0o600),
		os.WriteFile(file("broker.pem"), slices.Concat(broker.keyPEM, broker.certPEM), 0o600),
	)
}

type certificate struct {
	template        *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue makes a certificate for loopback, or with no issuer an authority's own.
func issue(name string, issuer *certificate) (*certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	c := &certificate{key: key, template: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, BasicConstraintsValid: true, IsCA: issuer == nil,
	}}
	if issuer == nil {
		issuer = c
	}
	signed, signErr := x509.CreateCertificate(rand.Reader, c.template, issuer.template, key.Public(), issuer.key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	c.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	c.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	return c, errors.Join(signErr, keyErr)
}
