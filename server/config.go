package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// Config says where a member answers, and whom.
type Config struct {
	// Address is HOST:PORT. A port alone is on loopback, and port 0 is any that is free. A [Handler] has none.
	Address string
	// Advertise is the URL at which the other members reach this one. By default
	// it is Address, with the machine's name in place of 0.0.0.0. A [Handler]
	// needs it, and with it the path at which it is mounted.
	Advertise string
	// Token is the bearer token that requests need. Give every member the same: they prove to each other that they have it, and never send it.
	// Only the probes and the dashboard's own files are served without it.
	Token string
	// AllowAnonymous lets a member without a Token answer, and ask other members, beyond loopback.
	AllowAnonymous bool
	// TLS, if it has a certificate, turns HTTPS on. Its RootCAs check the other members.
	TLS *tls.Config
	// Pprof serves Go's profiles under /debug/pprof/.
	Pprof bool
}

// ErrConfig marks an error in a Config.
var ErrConfig = errors.New("the HTTP settings are wrong")

func configErrorf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrConfig, fmt.Sprintf(format, args...))
}

const beyondLoopback = "is not on loopback, so anyone who can reach it could read the job's state: set a token (--http-token-file, or Token in Go), or allow that (--http-allow-anonymous, or AllowAnonymous)"

func (c Config) servesTLS() bool {
	return c.TLS != nil && (len(c.TLS.Certificates) > 0 || c.TLS.GetCertificate != nil || c.TLS.GetConfigForClient != nil)
}

func (c Config) keepsToLoopback() bool { return c.Token == "" && !c.AllowAnonymous }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// check returns the address to bind.
func (c Config) check() (string, error) {
	host, port, err := net.SplitHostPort(c.Address)
	if err != nil {
		port = c.Address
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", configErrorf("the address is %q, and must be PORT or HOST:PORT", c.Address)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	if c.keepsToLoopback() && !isLoopback(host) {
		return "", configErrorf("%s %s", c.Address, beyondLoopback)
	}
	prefix, err := c.checkAccess()
	if err == nil && prefix != "" {
		err = configErrorf("the address to advertise is %q, and must be like http://HOST:PORT", c.Advertise)
	}
	return net.JoinHostPort(host, port), err
}

var plainPath = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

// checkAccess returns the path of the URL to advertise.
func (c Config) checkAccess() (prefix string, err error) {
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", configErrorf("the token must be printable ASCII, without spaces or line ends")
	}
	if c.Advertise == "" {
		return "", nil
	}
	whole := strings.TrimSuffix(c.Advertise, "/")
	u, err := url.Parse(whole)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || whole != u.Scheme+"://"+u.Host+u.Path || !plainPath.MatchString(u.Path) {
		return "", configErrorf("the address to advertise is %q, and must be like http://HOST:PORT", c.Advertise)
	}
	if c.keepsToLoopback() && !isLoopback(u.Hostname()) {
		return "", configErrorf("%s %s", c.Advertise, beyondLoopback)
	}
	return u.Path, nil
}

// needsTLS says that other members are asked only over HTTPS.
func (c Config) needsTLS() bool {
	return c.servesTLS() || c.Address == "" && strings.HasPrefix(c.Advertise, "https:")
}

func (c Config) urlOf(address string, bound net.Addr) (_ string, err error) {
	if c.Advertise != "" {
		return strings.TrimSuffix(c.Advertise, "/"), nil
	}
	host, _, _ := net.SplitHostPort(address) // both are well formed
	_, port, _ := net.SplitHostPort(bound.String())
	if net.ParseIP(host).IsUnspecified() {
		if host, err = os.Hostname(); err != nil {
			return "", fmt.Errorf("this machine's name is unknown, so give an address to advertise: %w", err)
		}
	}
	if c.servesTLS() {
		return "https://" + net.JoinHostPort(host, port), nil
	}
	return "http://" + net.JoinHostPort(host, port), nil
}
