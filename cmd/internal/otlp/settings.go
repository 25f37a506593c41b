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
	url        *url.URL
	header     http.Header
	json, gzip bool
	timeout    time.Duration
	tls        tls.Config
}

const prefix = "OTEL_EXPORTER_OTLP_"

// setting returns the variable for traces if it is set, and else the general one.
func setting(suffix string) (name, text string) {
	for _, name = range []string{prefix + "TRACES_" + suffix, prefix + suffix} {
		if text = strings.TrimSpace(os.Getenv(name)); text != "" {
			break
		}
	}
	return name, text
}

// IsTrue reports whether a variable holds OpenTelemetry's one word for yes.
func IsTrue(name string) bool { return strings.EqualFold(strings.TrimSpace(os.Getenv(name)), "true") }

func wanted() bool {
	if _, endpoint := setting("ENDPOINT"); endpoint == "" || IsTrue("OTEL_SDK_DISABLED") {
		return false
	}
	exporters := strings.ToLower(strings.ReplaceAll(os.Getenv("OTEL_TRACES_EXPORTER"), " ", ""))
	return exporters == "" || slices.Contains(strings.Split(exporters, ","), "otlp")
}

// readSettings never quotes an endpoint or a header in its error, as they hold credentials.
func readSettings() (*settings, error) {
	s := &settings{header: http.Header{"User-Agent": {"starflow"}}, timeout: 10 * time.Second}
	for _, read := range []struct {
		suffix string
		parse  func(name, text string) error
	}{
		{"PROTOCOL", s.setProtocol}, {"ENDPOINT", s.setEndpoint}, {"HEADERS", s.setHeaders}, {"COMPRESSION", s.setCompression},
		{"TIMEOUT", s.setTimeout}, {"CERTIFICATE", s.setAuthority}, {"CLIENT_CERTIFICATE", s.setIdentity},
	} {
		if name, text := setting(read.suffix); text != "" {
			if err := read.parse(name, text); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	if s.header.Set("Content-Type", "application/x-protobuf"); s.json {
		s.header.Set("Content-Type", "application/json")
	}
	if s.gzip {
		s.header.Set("Content-Encoding", "gzip")
	}
	return s, nil
}

func (s *settings) setProtocol(_, text string) error {
	if s.json = strings.EqualFold(text, "http/json"); !s.json && !strings.EqualFold(text, "http/protobuf") {
		return fmt.Errorf("%q is not supported: use http/protobuf or http/json, which collectors serve on port 4318", text)
	}
	return nil
}

func (s *settings) setEndpoint(name, text string) (err error) {
	if s.url, err = url.Parse(text); err != nil || s.url.Scheme != "http" && s.url.Scheme != "https" || s.url.Host == "" {
		return errors.New("want a URL such as http://localhost:4318")
	}
	if name == prefix+"ENDPOINT" {
		s.url = s.url.JoinPath("v1/traces")
	}
	return nil
}

func (s *settings) setHeaders(_, text string) error {
	for i, pair := range strings.Split(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, encoded, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if name = strings.TrimSpace(name); !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("entry %d is not name=value on one line, with any %% or comma percent-encoded", i+1)
		}
		s.header.Set(name, value)
	}
	return nil
}

func (s *settings) setCompression(_, text string) error {
	if s.gzip = strings.EqualFold(text, "gzip"); !s.gzip && !strings.EqualFold(text, "none") {
		return fmt.Errorf("got %q, want gzip or none", text)
	}
	return nil
}

func (s *settings) setTimeout(_, text string) error {
	milliseconds, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return fmt.Errorf("got %q, want milliseconds", text)
	}
	s.timeout = time.Duration(cmp.Or(milliseconds, 1<<31)) * time.Millisecond // zero is no limit
	return nil
}

func (s *settings) setAuthority(_, path string) error {
	pem, err := os.ReadFile(path)
	if s.tls.RootCAs = x509.NewCertPool(); err == nil && !s.tls.RootCAs.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("%s holds no PEM certificate", path)
	}
	return err
}

func (s *settings) setIdentity(_, path string) error {
	name, key := setting("CLIENT_KEY")
	if key == "" {
		return fmt.Errorf("it needs %s too", name)
	}
	identity, err := tls.LoadX509KeyPair(path, key)
	s.tls.Certificates = []tls.Certificate{identity}
	return err
}
