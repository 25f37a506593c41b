package stdlib_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/script"
)

func TestHTTP(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); r.URL.Path {
		case "/json":
			fmt.Fprint(w, `{"b": 12345678901234567890, "a": null}`)
		case "/latin":
			w.Header().Set("Content-Type", "text/plain; charset=ISO-8859-1")
			fmt.Fprint(w, "caf\xe9")
		case "/down":
			http.Error(w, "<html>", http.StatusBadGateway)
		case "/status":
			status, _ := strconv.Atoi(r.FormValue("is"))
			w.Header().Set("Retry-After", r.FormValue("wait"))
			http.Error(w, strings.Repeat("x", 390)+r.Header.Get("Authorization"), status)
		case "/moved":
			w.Header().Set("Location", "/uri/x?q=é")
			w.WriteHeader(http.StatusFound)
		case "/uri/x", "/uri/é/ x":
			fmt.Fprint(w, r.RequestURI)
		case "/cookies":
			w.Header()["Set-Cookie"] = []string{"a=1; Expires=Fri, 01 Jan 2100 00:00:00 GMT", "b=2"}
			w.Header()["Vary"] = []string{"A", "B"}
			fmt.Fprint(w, r.Header.Get("Accept-Encoding"))
		case "/away":
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		default:
			fmt.Fprintf(w, "%s|%s|%s|%s|%s", r.Method, r.URL.RawQuery, r.Header.Get("Authorization"), r.Header.Get("Content-Type"), body)
		}
	}))
	defer server.Close()
	world := granted(t)
	if err := execute(t.Context(), t, world, script.Limits{}, `fails(lambda: http.get("`+server.URL+`"), "has not granted")`); err != nil {
		t.Fatal(err)
	}
	host, _ := outbound.ParseHost(server.Listener.Addr().String())
	world.HTTP = outbound.New(outbound.Config{Allow: []outbound.Host{host}})
	defer world.HTTP.(*outbound.Client).Close()
	err := execute(t.Context(), t, world, script.Limits{}, `url = "`+server.URL+`"
token = secret("TOKEN")
eq(http.get(url + "?z=1", params = {"q": "a&b=c d", "n": [1, True], "none": None}).text, "GET|z=1&q=a%26b%3Dc+d&n=1&n=true|||")
eq(http.get(url + "?key=" + token, headers = {"authorization": "Bearer " + token}).text, "GET|key=hunter2-token|Bearer hunter2-token||")
eq(http.post(url, json = {"z": [token], "a": 1}).text, 'POST|||application/json|{"z":["hunter2-token"],"a":1}')
eq(http.post(url, body = {"a b": "&"}).text, "POST|||application/x-www-form-urlencoded|a+b=%26")
eq(http.request("put", url, body = b"\xff", headers = {"Content-Type": "x/y"}).body, b"PUT|||x/y|\xff")
eq(http.get(url + "/json").json(), {"b": 12345678901234567890, "a": None})

latin = http.get(url + "/latin")
eq((latin.status, latin.ok, latin.text), (200, True, "café"))
eq((latin.headers["Content-Length"], latin.headers.get("CONTENT-length"), "Date" in latin.headers, latin.headers.get("x", 1)), ("4", "4", True, 1))
eq(dict(latin.headers)["content-length"], "4")
cookies = http.get(url + "/cookies", headers = {"accept-encoding": "identity"})
eq([cookies.text, http.get(url + "/cookies", headers = {"Accept-Encoding": "br"}).text], ["identity", "gzip"])
eq(cookies.headers.get_all("set-cookie"), ["a=1; Expires=Fri, 01 Jan 2100 00:00:00 GMT", "b=2"])
eq(cookies.headers["Set-Cookie"].split("\n"), cookies.headers.get_all("Set-Cookie"))
eq([cookies.headers["vary"], cookies.headers.get_all("x")], ["A, B", []])
down = http.get(url + "/down")
eq((down.status, down.ok), (502, False))
eq(http.get(url + "/uri/é%2F x?q=é 😀&r=%C3%A9").text, "/uri/%C3%A9%2F%20x?q=%C3%A9%20%F0%9F%98%80&r=%C3%A9")
eq(http.get(url + "/moved").text, "/uri/x?q=%C3%A9")
eq(latin.check().text, "café")
fails(down.check, "/down: HTTP 502 Bad Gateway: <html>")
fails(http.get(url + "/status?is=401", headers = {"Authorization": token}).check, "xx***")
fails(down.json, "/down (status 502) is not JSON")

fails(lambda: http.get("example.test/a"), "starts with http://")
fails(lambda: http.get(url, headers = {"A": "b\r\nC: d"}), "line break")
fails(lambda: http.get(url, headers = {"A": "Bearer %s" % token}), "cannot be formatted into text")
fails(lambda: http.get(url, params = {"a": {"b": 1}}), "got dict, want text")
fails(lambda: http.post(url, body = "a", json = 1), "both body and json")
fails(lambda: http.post(url + "/away", json = [token]), "holds a secret")
cycle = []
cycle.append(cycle)
fails(lambda: http.post(url, json = cycle), "cyclic")
`)
	if err != nil {
		t.Fatal(err)
	}

	for query, want := range map[string]engine.Failure{
		"is=404&wait=7":    {Kind: engine.Permanent},
		"is=409":           {Kind: engine.Permanent},
		"is=304":           {Kind: engine.Permanent},
		"is=408":           {Kind: engine.Transient},
		"is=429&wait=7":    {Kind: engine.Transient, RetryAfter: 7 * time.Second},
		"is=503&wait=soon": {Kind: engine.Transient},
		"is=503&wait=9000": {Kind: engine.Permanent},
	} {
		src := `http.get("` + server.URL + `/status?` + query + `").check()`
		got := engine.AsFailure(execute(t.Context(), t, world, script.Limits{}, src))
		if got.Kind != want.Kind || got.RetryAfter != want.RetryAfter {
			t.Errorf("%s: got %+v, want %+v", query, got, want)
		}
	}
}
