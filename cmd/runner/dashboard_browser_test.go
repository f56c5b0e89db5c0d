//go:build peers

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

// tab is the dashboard, open in a headless Chromium of its own.
type tab struct {
	t   *testing.T
	ctx context.Context
	// meanwhile runs at every turn of a wait.
	meanwhile func()
}

// openDashboard fails the test if the page ever asks another origin for anything, or logs an error.
func openDashboard(t *testing.T, member *process) *tab {
	t.Helper()
	origin := urlOf(member)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		// The sandbox cannot start as root, or in most containers.
		chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	var faults, requests output
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			fmt.Fprintln(&requests, e.Request.URL)
		case *runtime.EventExceptionThrown:
			fmt.Fprintf(&faults, "%s %+v\n", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
		case *runtime.EventConsoleAPICalled:
			for _, arg := range e.Args {
				fmt.Fprintln(&faults, e.Type, arg.Description, arg.Value)
			}
		case *log.EventEntryAdded:
			// The browser itself logs every refusal by the API, such as a missing key's 404.
			if e.Entry.Level == "error" && (e.Entry.Source != "network" || !strings.HasPrefix(e.Entry.URL, origin+"/v1/")) {
				fmt.Fprintln(&faults, e.Entry.Text, e.Entry.URL)
			}
		}
	}), "these tests need Chromium")
	t.Cleanup(func() {
		assert.Empty(t, faults.String())
		assert.Contains(t, requests.String(), origin+"/v1/status")
		for url := range strings.Lines(requests.String()) {
			assert.True(t, strings.HasPrefix(url, origin+"/"), url)
		}
	})
	page := &tab{t: t, ctx: ctx, meanwhile: func() {}}
	page.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(origin))
	return page
}

func urlOf(member *process) string {
	member.await(&member.stderr, "answering HTTP")
	return regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(member.stderr.String())
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, steps...))
}

func evaluate[T any](p *tab, format string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	require.NoError(p.t, err)
	return value
}

// text is what a user sees of the elements that match, with single spaces.
func (p *tab) text(selector string) string {
	p.t.Helper()
	seen := evaluate[string](p, `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility() || e.matches("option")).map(e => e.innerText ?? e.textContent).join(" ")`, selector)
	return strings.Join(strings.Fields(seen), " ")
}

// shows waits until the text at a selector matches a regular expression.
func (p *tab) shows(selector, pattern string) {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	turns := time.NewTicker(50 * time.Millisecond)
	defer turns.Stop()
	for deadline := time.Now().Add(40 * time.Second); !wanted.MatchString(p.text(selector)); <-turns.C {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s never matched %s: it has %q, and the page has %q", selector, pattern, p.text(selector), p.text("body"))
		}
		p.meanwhile()
	}
}

// until waits for a JavaScript expression to be true.
func (p *tab) until(condition string) {
	p.t.Helper()
	kafkatest.Eventually(p.t, condition, func() bool {
		p.meanwhile()
		return evaluate[bool](p, "%s", condition)
	})
}

func (p *tab) choose(selector, value string) {
	p.t.Helper()
	require.Equal(p.t, value, evaluate[string](p, `(e => (e.value = %q, ["input", "change"].forEach(name => e.dispatchEvent(new Event(name, {bubbles: true}))), e.value))(document.querySelector(%q))`, value, selector))
}

func (p *tab) typeIn(selector, text string) {
	p.t.Helper()
	evaluate[string](p, `document.querySelector(%q).value = ""`, selector)
	p.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// lookUp types a key of one column, and waits for the sentence about it.
func (p *tab) lookUp(key, verdict string) {
	p.t.Helper()
	p.typeIn("#key input", key+"\r")
	p.shows("#verdict", verdict)
}

// photograph saves the page in the folder $VARVE_SCREENSHOTS, if that is set.
func (p *tab) photograph(name string) {
	p.t.Helper()
	if folder := os.Getenv("VARVE_SCREENSHOTS"); folder != "" {
		image, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		require.NoError(p.t, err)
		require.NoError(p.t, os.MkdirAll(folder, 0o750))
		require.NoError(p.t, os.WriteFile(filepath.Join(folder, name+".png"), image, 0o600))
	}
}

func (p *tab) becomePhoneInTheDark() {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(390, 800))
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
	require.NoError(p.t, err)
}
