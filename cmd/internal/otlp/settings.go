package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// settings is what the OTEL_EXPORTER_OTLP_* variables ask for.
type settings struct {
	url     *url.URL
	header  http.Header
	json    bool // The alternative is protobuf.
	gzip    bool
	timeout time.Duration
	tls     tls.Config
}

const prefix = "OTEL_EXPORTER_OTLP_"

// lookup returns the variable for traces if it is set, and otherwise the general one.
func lookup(suffix string) (name, text string) {
	name = prefix + "TRACES_" + suffix
	if strings.TrimSpace(os.Getenv(name)) == "" {
		name = prefix + suffix
	}
	return name, strings.TrimSpace(os.Getenv(name))
}

// IsTrue reports whether a variable holds "true", the only word that OpenTelemetry takes for yes.
func IsTrue(name string) bool {
	return strings.EqualFold(strings.TrimSpace(os.Getenv(name)), "true")
}

func tracesWanted() bool {
	_, endpoint := lookup("ENDPOINT")
	if endpoint == "" || IsTrue("OTEL_SDK_DISABLED") {
		return false
	}
	exporters := strings.ToLower(strings.ReplaceAll(os.Getenv("OTEL_TRACES_EXPORTER"), " ", ""))
	return exporters == "" || slices.Contains(strings.Split(exporters, ","), "otlp")
}

// readSettings never quotes an endpoint or a header in its error, as they may hold credentials.
func readSettings() (*settings, error) {
	s := &settings{header: http.Header{"User-Agent": {"starflow"}}, timeout: 10 * time.Second}
	variables := []struct {
		suffix string
		set    func(name, text string) error
	}{
		{"PROTOCOL", s.setProtocol},
		{"ENDPOINT", s.setEndpoint},
		{"HEADERS", s.setHeaders},
		{"COMPRESSION", s.setCompression},
		{"TIMEOUT", s.setTimeout},
		{"CERTIFICATE", s.setAuthority},
		{"CLIENT_CERTIFICATE", s.setClientCertificate},
	}
	for _, variable := range variables {
		name, text := lookup(variable.suffix)
		if text == "" {
			continue
		}
		if err := variable.set(name, text); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if s.json {
		s.header.Set("Content-Type", "application/json")
	} else {
		s.header.Set("Content-Type", "application/x-protobuf")
	}
	if s.gzip {
		s.header.Set("Content-Encoding", "gzip")
	}
	return s, nil
}

func (s *settings) setProtocol(_, text string) error {
	s.json = strings.EqualFold(text, "http/json")
	if !s.json && !strings.EqualFold(text, "http/protobuf") {
		return fmt.Errorf("%q is not supported: use http/protobuf or http/json, which collectors serve on port 4318", text)
	}
	return nil
}

func (s *settings) setEndpoint(name, text string) error {
	endpoint, err := url.Parse(text)
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Host == "" {
		return errors.New("want a URL such as http://localhost:4318")
	}
	// The general endpoint is a base for all signals, and the one for traces is exact.
	if name == prefix+"ENDPOINT" {
		endpoint = endpoint.JoinPath("v1/traces")
	}
	s.url = endpoint
	return nil
}

func (s *settings) setHeaders(_, text string) error {
	for i, pair := range strings.Split(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("entry %d is not name=value on one line, with any %% or comma percent-encoded", i+1)
		}
		s.header.Set(name, value)
	}
	return nil
}

func (s *settings) setCompression(_, text string) error {
	s.gzip = strings.EqualFold(text, "gzip")
	if !s.gzip && !strings.EqualFold(text, "none") {
		return fmt.Errorf("got %q, want gzip or none", text)
	}
	return nil
}

func (s *settings) setTimeout(_, text string) error {
	const unlimited = 1 << 31 // Zero asks for no limit, and this is 24 days.
	milliseconds, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return fmt.Errorf("got %q, want milliseconds", text)
	}
	s.timeout = time.Duration(cmp.Or(milliseconds, unlimited)) * time.Millisecond
	return nil
}

func (s *settings) setAuthority(_, path string) error {
	pem, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	s.tls.RootCAs = x509.NewCertPool()
	if !s.tls.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return nil
}

func (s *settings) setClientCertificate(_, path string) error {
	keyVariable, keyPath := lookup("CLIENT_KEY")
	if keyPath == "" {
		return fmt.Errorf("it needs %s too", keyVariable)
	}
	certificate, err := tls.LoadX509KeyPair(path, keyPath)
	if err != nil {
		return err
	}
	s.tls.Certificates = []tls.Certificate{certificate}
	return nil
}
