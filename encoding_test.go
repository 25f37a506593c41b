package starflow_test

import (
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
)

func TestAScriptInAnotherEncodingIsRefused(t *testing.T) {
	for src, want := range map[string]string{
		"\uFEFFx = 'é\uFFFD'\r\ny = 'é, caf\xe9'": "flow.star:2:12: the byte 0xE9 is not UTF-8",
		"\xff\xfex\x00=\x001\x00":                 "flow.star:1:1: the byte 0xFF is not UTF-8",
	} {
		if _, err := starflow.Compile("flow.star", src); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", src, err, want)
		}
	}
}
