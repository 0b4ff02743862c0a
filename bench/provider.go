//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"
)

// What the provider allows. Its window stands for a minute.
const (
	providerRequests, providerTokens, providerStreams = 60, 40_000, 5
	providerWindow                                    = 2 * time.Second
	meanTokens                                        = 900
)

// provider is an LLM's API with sliding windows, and the source of the jobs that call it.
type provider struct {
	*httptest.Server
	began  time.Time
	length time.Duration

	mu       sync.Mutex
	random   *rand.Rand
	accepted []providerCall
	streams  int
	// issued is the tokens of the jobs so far.
	issued, calls, refusals int
}

type providerCall struct {
	at     time.Duration
	tokens int
	share  string
}

// job is what a worker knows beforehand, and what the call will really take.
type job struct{ Estimate, Tokens int }

// newProvider has jobs for one window in which to get going, and then for a length of time.
func newProvider(length time.Duration) *provider {
	p := &provider{length: length, random: rand.New(rand.NewPCG(1, 1))}
	routes := http.NewServeMux()
	routes.HandleFunc("/job", func(w http.ResponseWriter, _ *http.Request) {
		j, _ := p.nextJob()
		_ = json.NewEncoder(w).Encode(j)
	})
	routes.HandleFunc("/call", p.serveCall)
	p.Server = httptest.NewServer(routes)
	return p
}

// nextJob spreads the first window's over it, so that no later window is measured from the middle of a burst.
func (p *provider) nextJob() (j job, ok bool) {
	p.mu.Lock()
	if p.began.IsZero() {
		p.began = time.Now()
	}
	j.Tokens = 100 + p.random.IntN(2*(meanTokens-100))
	j.Estimate = j.Tokens + p.random.IntN(j.Tokens/4)
	due := p.began.Add(providerWindow * time.Duration(min(p.issued, providerTokens)) / providerTokens)
	p.issued += j.Tokens
	p.mu.Unlock()
	time.Sleep(time.Until(due))
	if time.Since(p.began) > providerWindow+p.length {
		return job{}, false
	}
	return j, true
}

// left returns what the window has, and when a call of some tokens would fit.
func (p *provider) left(now time.Duration, wanted int) (requests, tokens int, fitsAt time.Duration) {
	requests, tokens = providerRequests, providerTokens
	for _, c := range slices.Backward(p.accepted) {
		if c.at <= now-providerWindow {
			break
		}
		requests, tokens = requests-1, tokens-c.tokens
		if fitsAt == 0 && (requests < 1 || tokens < wanted) {
			fitsAt = c.at + providerWindow
		}
	}
	return requests, tokens, fitsAt
}

const otherTeam = "another team"

func (p *provider) serveCall(w http.ResponseWriter, r *http.Request) {
	tokens, _ := strconv.Atoi(r.FormValue("tokens"))
	share := r.FormValue("share")
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Since(p.began)
	_, _, fitsAt := p.left(now, tokens)
	isRefused := fitsAt != 0 || p.streams == providerStreams
	if share != otherTeam {
		p.calls++
	}
	if share != otherTeam && isRefused {
		p.refusals++
	}
	if !isRefused {
		p.accepted, p.streams = append(p.accepted, providerCall{now, tokens, share}), p.streams+1
		p.mu.Unlock()
		time.Sleep(time.Duration(tokens) * 30 * time.Microsecond)
		p.mu.Lock()
		p.streams--
	}
	requestsLeft, tokensLeft, _ := p.left(time.Since(p.began), 0)
	w.Header().Set("Remaining-Requests", strconv.Itoa(requestsLeft))
	w.Header().Set("Remaining-Tokens", strconv.Itoa(tokensLeft))
	if isRefused {
		w.Header().Set("Retry-After-Ms", strconv.FormatInt(max(0, fitsAt-now).Milliseconds()+1, 10))
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

// call returns the tokens that were used, and the headers' numbers by their names.
func (p *provider) call(ctx context.Context, j job, share string) (used int, number func(string) int, err error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("%s/call?tokens=%d&share=%s", p.URL, j.Tokens, url.QueryEscape(share)), nil)
	reply, err := p.Client().Do(request)
	if err != nil {
		return 0, nil, err
	}
	if reply.StatusCode == http.StatusOK {
		used = j.Tokens
	}
	return used, func(name string) int {
		n, _ := strconv.Atoi(reply.Header.Get(name))
		return n
	}, reply.Body.Close()
}

// tokensOf adds up what was accepted in the measured time, for one share or for "" all.
func (p *provider) tokensOf(share string) (tokens float64) {
	for _, c := range p.accepted {
		if providerWindow <= c.at && c.at < providerWindow+p.length && (share == "" || share == c.share) {
			tokens += float64(c.tokens)
		}
	}
	return tokens
}
