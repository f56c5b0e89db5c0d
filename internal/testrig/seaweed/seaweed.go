// Package seaweed runs SeaweedFS on loopback, as a real S3 server for tests.
package seaweed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	region       = "us-east-1"
	startTimeout = 2 * time.Minute
	// untilStdinCloses runs its arguments, and kills their process group when
	// the pipe from the parent closes, as it does however the parent ends.
	untilStdinCloses = `exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@"`
)

var portFlags = []string{
	"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
}

// Server is a running SeaweedFS with one empty bucket.
type Server struct {
	Endpoint, Bucket, AccessKey, SecretKey string

	lifeline io.Closer
	exited   chan struct{}
	closing  sync.Once
}

// Start runs a server that keeps its data and weed.log in dir, and returns once
// it takes writes. It runs $VARVE_WEED, or else what scripts/fetch-tool
// installs. The context bounds only this call.
func Start(ctx context.Context, dir string) (*Server, error) {
	weed, err := findWeed(ctx)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	s := &Server{Bucket: "varve", AccessKey: "varve-test", SecretKey: "varve-test-secret", exited: make(chan struct{})}
	if err := s.launch(ctx, weed, dir); err != nil {
		return nil, fmt.Errorf("start SeaweedFS: %w", err)
	}
	if err := s.awaitWrites(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("start SeaweedFS: %w; see %s", err, filepath.Join(dir, "weed.log"))
	}
	return s, nil
}

// Env returns the variables that point an AWS client here, and keep it from any
// other endpoint or credentials. Append them to the child's environment.
func (s *Server) Env() []string { return Env(s.Endpoint, s.AccessKey, s.SecretKey) }

// Env is Server.Env for any stand-in for S3.
func Env(endpoint, accessKey, secretKey string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_S3=" + endpoint, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_SESSION_TOKEN=",
		"AWS_REGION=" + region, "AWS_EC2_METADATA_DISABLED=true", "AWS_PROFILE=", "AWS_DEFAULT_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Client returns a client of this server that reads nothing from the environment and does not retry.
func (s *Server) Client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, UsePathStyle: true, Region: region, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(s.AccessKey, s.SecretKey, ""),
	})
}

// Proxy returns a handler that passes requests on to the server, for a test to count or spoil them.
func (s *Server) Proxy() http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(s.Endpoint, "http://")})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return proxy
}

// Close kills the server and waits for it to end. It may be called again.
func (s *Server) Close() {
	s.closing.Do(func() { _ = s.lifeline.Close() }) // already closed if the server has died
	<-s.exited
}

func findWeed(ctx context.Context) (string, error) {
	if path := os.Getenv("VARVE_WEED"); path != "" {
		return path, nil
	}
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find scripts/fetch-tool: %w; set VARVE_WEED to the path of weed", err)
	}
	fetch := exec.CommandContext(ctx, filepath.Join(filepath.Dir(string(module)), "scripts", "fetch-tool"), "weed")
	fetch.Stderr = os.Stderr
	path, err := fetch.Output()
	if err != nil {
		return "", fmt.Errorf("fetch SeaweedFS: %w; run from the repository, or set VARVE_WEED to the path of weed", err)
	}
	return strings.TrimSpace(string(path)), nil
}

func (s *Server) launch(ctx context.Context, weed, dir string) error {
	identities := fmt.Appendf(nil, `{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`,
		s.AccessKey, s.SecretKey)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "s3.json"), identities, 0o600)); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(dir, "weed.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	ports, err := freePorts(ctx, len(portFlags))
	if err != nil {
		return err
	}
	s.Endpoint = fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	args := []string{
		"-c", untilStdinCloses, "sh", weed, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=64", "-volume.minFreeSpace=100MiB",
		"-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.iam=false", "-s3.port.iceberg=0",
	}
	for i, flag := range portFlags {
		args = append(args, fmt.Sprintf("-%s=%d", flag, ports[i]))
	}
	command := exec.CommandContext(context.WithoutCancel(ctx), "sh", args...)
	// With no other environment, it finds neither the user's settings nor their credentials.
	command.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
	command.Dir, command.Stdout, command.Stderr = dir, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if s.lifeline, err = command.StdinPipe(); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	go func() {
		defer close(s.exited)
		_ = command.Wait() // it only ever ends by being killed or by failing, which its log explains
		// It has no flag for where these sockets go.
		for i, flag := range portFlags {
			if service, isGRPC := strings.CutSuffix(flag, ".port.grpc"); isGRPC {
				_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[i]))
			}
		}
	}()
	return nil
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(ctx context.Context, count int) (ports []int, err error) {
	if count == 0 {
		return nil, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	ports, err = freePorts(ctx, count-1)
	return append(ports, listener.Addr().(*net.TCPAddr).Port), err
}

// awaitWrites makes the bucket and writes to it, since the gateway answers before a volume is ready.
func (s *Server) awaitWrites(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client, probe := s.Client(), aws.String("probe")
	for {
		_, made := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &s.Bucket})
		_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.Bucket, Key: probe, Body: strings.NewReader(strings.Repeat("x", 4096))})
		if err == nil {
			_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.Bucket, Key: probe})
			return err
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return errors.Join(ctx.Err(), made, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
