// Outbound sends each line of its input to an LLM's API, within the limits of an account that other workers share.
//
//	rlserver --policies examples/outbound/policies.yaml
//	go run ./examples/outbound URL < prompts.txt
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rlserver/rlserver/client"
)

const (
	longestAnswer = 1000
	// margin is left for what others take from the account between two answers.
	margin = 40_000 / 12
)

var account = client.Policy("provider").For("account")

var errRefused = errors.New("the provider refused the call")

type worker struct {
	limiter *client.Client
	url     string
}

// complete waits for its turn, and tries again for as long as the provider says 429.
func (w worker) complete(ctx context.Context, tenant, prompt string) (string, error) {
	for {
		estimate := float64(len(prompt) + longestAnswer)
		hold, err := w.limiter.Queue(ctx, account.Unit("tokens", estimate).Share(tenant, 1))
		if err != nil {
			return "", err
		}
		answer, header, err := w.post(ctx, prompt)
		used, _ := strconv.ParseFloat(header.Get("X-Used-Tokens"), 64)
		// The report comes first, since the settle lets the next call go.
		reportErr := w.limiter.Report(ctx, account, reportOf(header, max(0, estimate-used)))
		_, settleErr := hold.SettleUnits(ctx, map[string]float64{"tokens": used})
		if problem := errors.Join(reportErr, settleErr); problem != nil {
			log.Print(problem)
		}
		if !errors.Is(err, errRefused) {
			return answer, err
		}
	}
}

// reportOf takes off what the settle will give back.
func reportOf(header http.Header, refund float64) (r client.Report) {
	if seconds, err := strconv.Atoi(header.Get("Retry-After")); err == nil {
		r.Pause = time.Duration(seconds) * time.Second
	}
	if left, err := strconv.ParseFloat(header.Get("X-Ratelimit-Remaining-Tokens"), 64); err == nil {
		r.Left = map[string]float64{"tokens": left - refund - margin}
	}
	return r
}

func (w worker) post(ctx context.Context, prompt string) (string, http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, strings.NewReader(prompt))
	if err != nil {
		return "", nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	answer, err := io.ReadAll(reply.Body)
	if reply.StatusCode == http.StatusTooManyRequests {
		err = errRefused
	}
	return string(answer), reply.Header, err
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the URL of the API")
	}
	ctx := context.Background()
	limiter, err := client.Connect(ctx, client.Options{Addr: "127.0.0.1:6379", OnOutage: client.FailClosed()})
	for prompts := bufio.NewScanner(os.Stdin); err == nil && prompts.Scan(); {
		var answer string
		answer, err = worker{limiter, os.Args[1]}.complete(ctx, "me", prompts.Text())
		fmt.Println(answer)
	}
	if err != nil {
		log.Fatal(err)
	}
}
