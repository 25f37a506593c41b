package web_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A browser is one tab of Chromium. Whatever a page throws, or its content policy refuses, fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal("chromium is not on PATH, and CI is set: install it, as .ci/run does")
	}
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true))
	allocator, endBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, endTab := chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		endTab()
		endBrowser()
		listening.Wait()
	})
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && message.Source != "network" && message.Type != "debug" {
				t.Errorf("the browser says: %s", message)
			}
		}
	})
	b := &browser{t, ctx}
	b.look(desktop, "light")
	return b
}

// The widths at which the pages are tested.
const desktop, phone = 1280, 390

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) look(width int64, scheme string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	must(b.t, err)
	b.do(chromedp.EmulateViewport(width, 900))
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
}

func (b *browser) reload()          { b.do(chromedp.Reload()) }
func (b *browser) keys(keys string) { b.do(chromedp.KeyEvent(keys)) }

// prelude is in scope for each script. $ finds an element, named finds the control
// whose text or label starts so, and texts gives the text of all that match.
const prelude = `
const $ = s => document.querySelector(s), all = s => [...document.querySelectorAll(s)];
const texts = s => all(s).map(e => e.textContent).join("|");
const nameOf = e => (e.ariaLabel ?? e.labels?.[0]?.textContent ?? e.textContent).trim();
const named = name => all("a, button, input, select, textarea, summary, [role=slider]")
	.find(e => e.checkVisibility() && e.ariaDisabled !== "true" && nameOf(e).startsWith(name));
`

// eval returns what a script comes to, as text, or else what it throws.
func (b *browser) eval(script string) string {
	whole := "(async () => {" + prelude + "return String(await (" + script + "))})()"
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](whole, chromedp.EvalAwaitPromise))
	if err != nil {
		return err.Error()
	}
	return text
}

// expect waits until a script comes to a text.
func (b *browser) expect(script, want string) {
	b.t.Helper()
	got := b.eval(script)
	for deadline := time.Now().Add(20 * time.Second); got != want; got = b.eval(script) {
		if time.Now().After(deadline) {
			page := b.eval("document.body.innerText")
			b.t.Fatalf("%s\ngave %.900q\nwant %.900q\non the page %.2000q", script, got, want, page)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// tabTo moves to a control with the Tab key alone.
func (b *browser) tabTo(name string) {
	b.t.Helper()
	control := `named("` + strings.ReplaceAll(name, `"`, `\"`) + `")`
	b.expect("Boolean("+control+")", "true")
	for range 400 {
		if b.eval("document.activeElement === "+control) == "true" {
			return
		}
		b.keys(kb.Tab)
	}
	b.t.Fatalf("the Tab key does not reach %q", name)
}

// press uses a button or a link by keyboard.
func (b *browser) press(name string) {
	b.t.Helper()
	b.tabTo(name)
	b.enter()
}

// enter sends the key as one event, as a keyboard does, so that its character does not reach what the key has focused.
func (b *browser) enter() {
	for _, event := range []input.DispatchKeyEventParams{{Type: "keyDown", Text: "\r"}, {Type: "keyUp"}} {
		event.Key = "Enter"
		event.WindowsVirtualKeyCode = 13
		_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
		must(b.t, err)
	}
}

// checkLayout looks at the page at both widths, in both schemes. Nothing may stick out at the
// side, be squeezed to a few letters a line, or have less contrast than WCAG's level AA asks.
func (b *browser) checkLayout() {
	b.t.Helper()
	const faults = `all("body *").filter(e => e.checkVisibility() && !e.closest("svg, option, bdi")).flatMap(e => {
		const box = e.getBoundingClientRect();
		const text = [...e.childNodes].filter(n => n.nodeType === 3).map(n => n.data).join("").trim();
		const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
		const light = colours => {
			for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
			const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data]
				.map(c => c / 255).map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
			return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
		};
		const behind = e => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
		const ratio = light(behind(e)) / light([getComputedStyle(e).color]);
		return [
			box.right > innerWidth + 1 && "sticks out",
			text.length > 20 && box.width < 60 && box.height > 60 && "is squeezed",
			text && Math.max(ratio, 1 / ratio) < 4.5 && "is faint",
		].filter(Boolean).map(fault => e.tagName + "." + e.className + " " + text.slice(0, 20) + " " + fault);
	}).slice(0, 5)`
	for _, width := range []int64{phone, desktop} {
		for _, scheme := range []string{"dark", "light"} {
			b.look(width, scheme)
			b.expect(faults, "")
			b.expect(`getComputedStyle(document.documentElement).color.match(/\d+/)[0] > 128 ? "dark" : "light"`, scheme)
		}
	}
}
