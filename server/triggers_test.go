package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/starflow-lang/starflow"
)

func at(text string) time.Time {
	instant, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return instant
}

// scheduled returns a script that notes the time of each of its runs, and then takes more steps.
func scheduled(arguments, more string) string {
	return fmt.Sprintf(`main = workflow([lambda ctx: note(ctx.variables["scheduled_time"][8:]), %s],
    variables = {"scheduled_time": ""}, triggers = [schedule(%s)])`, more, arguments)
}

// tick tells an idle server the time, and waits for the runs that it starts.
func (s *site) tick(now time.Time) {
	for _, w := range s.catalog.scan() {
		w.refresh()
	}
	s.scheduler.tick(now)
	s.background.Wait()
	s.runner.working.Wait()
}

func TestSchedulesThroughTheChangesOfTheClocks(t *testing.T) {
	for _, c := range []struct {
		zone, cron string
		from       string // in UTC
		hours      int
		want       string
	}{
		{"America/New_York", "30 2 * * *", "2027-03-13 00:00", 60, "13T02:30-05:00 14T03:00-04:00 15T02:30-04:00"},
		{"America/New_York", "30 1 * * *", "2027-11-06 00:00", 60, "06T01:30-04:00 07T01:30-04:00 08T01:30-05:00"},
		{"America/New_York", "0 * * * *", "2027-11-07 04:30", 4, "07T01:00-04:00 07T02:00-05:00 07T03:00-05:00"},
		{"Europe/Berlin", "0 2 * * *", "2027-03-27 00:00", 60, "27T02:00+01:00 28T03:00+02:00 29T02:00+02:00"},
		{"Europe/Berlin", "0 2 * * *", "2027-10-29 12:00", 66, "30T02:00+02:00 31T02:00+02:00 01T02:00+01:00"},
		{"Europe/Berlin", "30 * * * *", "2027-03-28 00:00", 2, "28T01:30+01:00 28T03:00+02:00 28T03:30+02:00"},
		{"Europe/Berlin", "*/30 * * * *", "2027-10-31 00:15", 2, "31T02:30+02:00 31T03:00+01:00"},
		{"Australia/Lord_Howe", "15 2 * * *", "2027-10-01 12:00", 60, "02T02:15+10:30 03T02:30+11:00 04T02:15+11:00"},
		{"Australia/Lord_Howe", "45 1 * * *", "2027-04-02 12:00", 60, "03T01:45+11:00 04T01:45+11:00 05T01:45+10:30"},
	} {
		for _, catchUp := range []string{"latest", "all", "none"} {
			t.Run(fmt.Sprint(c.zone, " ", c.from, " ", catchUp), func(t *testing.T) {
				script := scheduled(fmt.Sprintf("%q, tz = %q, catch_up = %q", c.cron, c.zone, catchUp), "")
				s := newSite(t, map[string]string{"flow.star": script})
				var fired []string
				for step := range c.hours * 4 {
					now := at(c.from).Add(time.Duration(step) * 15 * time.Minute)
					if step%c.hours == 0 {
						s.begin(newIdle) // A restart changes nothing.
					}
					s.tick(now)
					if len(s.noted) > len(fired) {
						zone, _ := time.LoadLocation(c.zone)
						same(t, s.noted[len(fired)], now.In(zone).Format("02T15:04:05Z07:00"))
						fired = append(fired, now.In(zone).Format("02T15:04Z07:00"))
					}
				}
				same(t, strings.Join(fired, " "), c.want)
			})
		}
	}
}

func TestSchedulesThroughDowntime(t *testing.T) {
	for catchUp, want := range map[string]string{
		"latest": "26T02:30:00+01:00 29T02:30:00+02:00 30T02:30:00+02:00",
		"all":    "26T02:30:00+01:00 27T02:30:00+01:00 28T03:00:00+02:00 29T02:30:00+02:00 30T02:30:00+02:00",
		"none":   "26T02:30:00+01:00 30T02:30:00+02:00",
	} {
		script := scheduled(fmt.Sprintf(`"30 2 * * *", tz = "Europe/Berlin", catch_up = %q`, catchUp), "")
		s := newSite(t, map[string]string{"flow.star": script})
		// The third is after a clock was set back.
		for _, now := range []string{"26 00:00", "26 01:30", "25 01:30", "26 01:30", "29 12:00", "30 00:30"} {
			s.begin(newIdle)
			for range 4 {
				s.tick(at("2027-03-" + now))
			}
		}
		same(t, s.notes(), want)
	}
}

func TestACrashBeforeTheScheduleIsNotedFiresNothingTwice(t *testing.T) {
	s := newSite(t, map[string]string{"flow.star": scheduled(`"@hourly"`, "")}).begin(newIdle)
	s.tick(at("2027-01-01 00:30"))
	before, _ := s.store.Schedules(s.owner)
	s.tick(at("2027-01-01 01:00"))
	same(t, s.store.SetSchedules(s.owner, "flow", before), nil)
	s.begin(newIdle).tick(at("2027-01-01 01:01"))
	s.tick(at("2027-01-01 02:00"))
	same(t, s.notes(), "01T01:00:00Z 01T02:00:00Z")
}

func TestAScheduleDoesNotStartBesideItsEarlierRun(t *testing.T) {
	s := newSite(t, map[string]string{"flow.star": scheduled(`"@hourly"`, "approval()")}).begin(newIdle)
	for _, now := range []string{"00:30", "01:00", "02:00", "03:00"} {
		s.tick(at("2027-01-01 " + now))
	}
	first := s.call(200, "GET /api/runs", "").list("runs")[0]
	same(t, first.text("trigger"), "schedule")
	holds(t, s.call(200, "GET /api/workflows/flow", "").text("trigger_error"), "waits until run "+first.text("run_id"))
	s.call(202, "POST /api/runs/"+first.text("run_id")+"/cancel", "")
	s.tick(at("2027-01-01 03:30"))
	same(t, s.notes(), "01T01:00:00Z 01T03:00:00Z")
	same(t, s.call(200, "GET /api/workflows/flow", "")["trigger_error"], nil)
}

func TestAPauseOutlastsARestartAndIsNotMadeUpFor(t *testing.T) {
	s := newSite(t, map[string]string{"flow.star": scheduled(`"@hourly", catch_up = "all"`, "")}).begin(newIdle)
	s.tick(at("2027-01-01 00:30"))
	same(t, s.call(200, "POST /api/workflows/flow/pause", "")["paused"], true)
	s.tick(at("2027-01-01 01:00"))
	s.begin(newIdle).tick(at("2027-01-01 01:30"))
	s.tick(at("2027-01-01 02:00"))
	same(t, s.call(200, "POST /api/workflows/flow/unpause", "")["paused"], false)
	s.tick(at("2027-01-01 02:30"))
	s.tick(at("2027-01-01 03:00"))
	same(t, s.notes(), "01T03:00:00Z")
}

func TestAScheduleWhoseScriptDoesNotLoadIsToldOfAndCaughtUp(t *testing.T) {
	script := scheduled(`"@hourly"`, "")
	s := newSite(t, map[string]string{"flow.star": script}).begin(newIdle)
	s.tick(at("2027-01-01 00:30"))
	s.write("flow.star", script+"(")
	s.begin(newIdle)
	for _, now := range []string{"01:00", "01:01", "02:00", "02:01"} {
		s.tick(at("2027-01-01 " + now))
	}
	holds(t, s.call(200, "GET /api/workflows/flow", "").text("trigger_error"), "02:00:00Z could not start")
	s.write("flow.star", script)
	s.tick(at("2027-01-01 02:30"))
	same(t, s.notes(), "01T02:00:00Z")
	var told []string
	for _, n := range s.notifications() {
		told = append(told, n.text("workflow")+" "+n.text("status")+" "+n.text("trigger"))
	}
	same(t, strings.Join(told, ", "), "flow failed schedule, flow failed schedule, flow completed ")
	holds(t, s.notified[0].text("failure_reason"), "flow.star:2")
}

func TestATopLevelThatFailsOnlyWhenItRunsIsTriedOnceAMinute(t *testing.T) {
	const topLevel = `fs.write("tries", fs.read("tries") + "x")
key = secret("UNSET")
`
	s := newSite(t, map[string]string{"flow.star": topLevel + scheduled(`"@hourly"`, ""), "tries": ""}).begin(newIdle)
	s.tick(at("2027-01-01 00:30"))
	for second := range 61 {
		s.tick(at("2027-01-01 01:00").Add(time.Duration(second) * time.Second))
	}
	tries, _ := os.ReadFile(filepath.Join(s.folder, "tries"))
	same(t, string(tries), "xx")
	same(t, len(s.notifications()), 1)
	holds(t, s.notified[0].text("failure_reason"), "UNSET is not set")
}

func TestCronExpressions(t *testing.T) {
	for cron, want := range map[string]string{
		"0 0 13 * FRI":      "[2027-01-08 2027-01-13 2027-01-15]", // Either day will do.
		"0 0 */2 * 1":       "[2027-01-11 2027-01-25 2027-02-01]", // With a star, both must fit.
		"0 0 * * 7":         "[2027-01-03 2027-01-10 2027-01-17]",
		"0 0 29 2 *":        "[2028-02-29 2032-02-29 2036-02-29]",
		"@monthly":          "[2027-02-01 2027-03-01 2027-04-01]",
		"0 0 31 2 *":        "no date matches it",
		"@every 1h":         "it names no times",
		"TZ=UTC 0 0 * * *":  "give the time zone as tz",
		"0 0 * * Sometimes": "Sometimes",
	} {
		parsed, err := parseSchedule(starflow.Trigger{Cron: cron, Zone: "UTC"})
		if err != nil {
			holds(t, err.Error(), want)
			continue
		}
		var dates []string
		for _, instant := range parsed.upcoming(at("2027-01-01 12:00"), 3) {
			dates = append(dates, instant.Format(time.DateOnly))
		}
		same(t, fmt.Sprint(dates), want)
	}
	_, err := parseSchedule(starflow.Trigger{Cron: "@daily", Zone: "Berlin"})
	holds(t, fmt.Sprint(err), "no time zone")
}

func sign(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func fromGitHub(key, id, body string) *http.Request {
	r := with(newRequest("POST /hooks/hook", body), "Authorization", "")
	return with(with(r, "X-GitHub-Delivery", id), "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", sign(key, body)))
}

func standard(key, id, body string, sent time.Time) *http.Request {
	r := with(newRequest("POST /hooks/hook", body), "Authorization", "")
	signature := sign(key, fmt.Sprintf("%s.%d.%s", id, sent.Unix(), body))
	r.Header.Set("Webhook-Id", id)
	r.Header.Set("Webhook-Timestamp", fmt.Sprint(sent.Unix()))
	return with(r, "Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(signature))
}

func TestWebhooks(t *testing.T) {
	const script = `main = workflow([lambda ctx: repr(ctx.input)], triggers = [webhook(secret("HOOK_KEY"))])`
	const decodedKey = "key for the tests"
	s := serve(t, map[string]string{"hook.star": script})
	now := time.Now()
	for want, r := range map[string]*http.Request{
		`{"b": 12345678901234567890, "a": [None]}`: fromGitHub(testKey, "1", `{"b": 12345678901234567890, "a": [null]}`),
		`"a=1"`:   standard(decodedKey, "2", "a=1", now),
		`b"\xff"`: standard(testKey, "3", "\xff", now),
		`""`:      fromGitHub(testKey, "", ""),
	} {
		same(t, s.await(s.expect(202, r).text("run_id"), "completed").text("output"), want)
	}
	for _, r := range []*http.Request{
		newRequest("POST /hooks/hook", "a token is no signature"),
		newRequest("POST /hooks/unknown", ""),
		fromGitHub("wrong", "4", "x"),
		fromGitHub("", "4", "x"),
		standard("wrong", "4", "x", now),
		standard(decodedKey, "4", "x", now.Add(-time.Hour)),
		with(standard(decodedKey, "4", "x", now), "Webhook-Id", "5"),
	} {
		s.expect(401, r)
	}
	s.expect(200, with(fromGitHub(testKey, "6", "{}"), "X-GitHub-Event", "ping"))
	s.expect(413, fromGitHub(testKey, strings.Repeat("7", 300), "x"))

	var copies sync.WaitGroup
	for range 8 {
		copies.Go(func() { same(t, s.send(standard(decodedKey, "8", "x", now)).Code/100, 2) })
	}
	copies.Wait()
	s.begin(New).expect(200, standard(decodedKey, "8", "x", now))
	same(t, len(s.call(200, "GET /api/runs", "").list("runs")), 5)

	s.write("hook.star", script+"(")
	same(t, s.expect(503, fromGitHub(testKey, "9", "x")).text("error"), "the workflow does not load")
	s.write("hook.star", script)
	s.expect(202, fromGitHub(testKey, "9", "x"))
	holds(t, fmt.Sprint(s.notifications()), "status:failed trigger:webhook workflow:hook")
}
