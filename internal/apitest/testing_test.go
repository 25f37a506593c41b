package apitest_test

import (
	"os"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
)

func scriptTests(t *testing.T, src string) ([]starflow.Test, error) {
	t.Helper()
	folder := t.TempDir()
	t.Cleanup(func() {
		if entries, _ := os.ReadDir(folder); len(entries) > 0 {
			t.Errorf("wrote %v", entries)
		}
	})
	return starflow.Tests("flow_test.star", src, starflow.AllowFiles(folder), starflow.AllowCommands(nil), starflow.AllowHTTP(), starflow.MockModel(),
		starflow.AllowEnv(func(string) (string, bool) { return "hunter2\"hunter2", true }), starflow.MaxParallel(20))
}

func TestScriptTestsPass(t *testing.T) {
	src, err := os.ReadFile("testdata/mocks_test.star")
	if err != nil {
		t.Fatal(err)
	}
	tests, err := scriptTests(t, string(src))
	if want := strings.Count(string(src), "\ndef test_") + strings.Count(string(src), "\ntest_"); err != nil || len(tests) != want {
		t.Fatalf("got %d tests and %v, want %d", len(tests), err, want)
	}
	for _, test := range tests {
		if err := test.Run(); err != nil {
			t.Errorf("%s: %v", test.Name, err)
		}
	}
}

func TestScriptTestsFail(t *testing.T) {
	for body, want := range map[string]string{
		`assert.eq(1, "1")`:                                             "got:  1\n  want: \"1\"",
		`assert.eq({"a": [1, 2]}, {"a": [1, 3]})`:                       `["a"][1]: got 2, want 3`,
		`assert.eq([1], [1, None])`:                                     `[1]: got nothing, want None`,
		`assert.eq("x" * 2000 + "a", "x" * 2000)`:                       `[2000:], in line 1: got "a", want ""`,
		`secret("K"); assert.eq([env.get("K")], [1])`:                   `got:  ["***"]`,
		`a = []; a.append(a); b = [1]; b.insert(0, b); assert.eq(a, b)`: "values differ",
		`assert.ne(1, 1.0, "so there")`:                                 "assert.ne: so there",
		`assert.true([])`:                                               "got: []",
		`assert.true(test_it)`:                                          "call it",
		`assert.contains("abc", "x")`:                                   `item:      "x"`,
		`assert.contains(None, "x")`:                                    "container: None",
		`assert.fails(lambda: 3)`:                                       "returned: 3",
		`assert.fails(lambda: fail("a"), "b+")`:                         "does not match",
		`assert.fails(lambda x: x)`:                                     "needs arguments",

		// Nothing hides these.
		`catch(assert.true, False)`:                                                     "not true",
		`catch(sh.run, "true")`:                                                         "not mocked",
		`http.get("http://a.invalid")`:                                                  "not mocked",
		`agent("a").start("hi")`:                                                        "not mocked",
		`task(name = "x", run = "true", on_error = "continue").start()`:                 `start(mocks = {"x"`,
		`task(lambda ctx: assert.eq(ctx.attempt, 2), max_retries = 3).start()`:          "values differ",
		`workflow([], hooks = {"on_workflow_start": lambda e: assert.true(0)}).start()`: "not true",
	} {
		tests, err := scriptTests(t, "def test_it():\n    "+body)
		if err == nil {
			err = tests[0].Run()
		}
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "flow_test.star:2:") {
			t.Errorf("%s: got %v, want %q at line 2", body, err, want)
		}
	}
}

func TestATestThatCannotRunIsAFault(t *testing.T) {
	for src, want := range map[string]string{
		"def test_a(): pass\ndef test_a(): pass": "already defined at line 1",
		"def test_a(ctx): pass":                  "no arguments",
	} {
		if _, err := scriptTests(t, src); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", src, err, want)
		}
	}
}
