package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/rlserver/rlserver/client"
)

func mustConnect() *client.Client {
	c, err := client.Connect(context.Background(), client.Options{Addr: serverAddr, OnOutage: client.FailClosed(), Timeout: patience})
	if err != nil {
		panic(err)
	}
	return c
}

func Example() {
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Addr: serverAddr, OnOutage: client.FailClosed(), Timeout: 5 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = c.Close() }()

	tries := client.SlidingLog(2, 15*time.Minute)
	for range 3 {
		d, err := c.Allow(ctx, tries.For("login:ada"))
		fmt.Println(d.Allowed, d.Remaining, err)
	}
	// Output:
	// true 1 <nil>
	// true 0 <nil>
	// false 0 <nil>
}

func ExampleAll() {
	c := mustConnect()
	defer func() { _ = c.Close() }()

	calls, words := client.TokenBucket(20, 10, time.Second), client.SlidingWindow(5000, time.Hour)
	d, err := c.Allow(context.Background(), client.All(calls.For("{ada}:calls"), words.For("{ada}:words").Cost(1200)))
	fmt.Println(d.Allowed, d.Layer, d.Remaining, err)
	// Output: true 2 3800 <nil>
}

func ExampleClient_Wait() {
	c := mustConnect()
	defer func() { _ = c.Close() }()

	pace := client.TokenBucket(1, 100, time.Second).For("crawl:example.com")
	for page := range 2 {
		if _, err := c.Wait(context.Background(), pace); err != nil {
			log.Print(err)
			return
		}
		fmt.Println("fetching page", page)
	}
	// Output:
	// fetching page 0
	// fetching page 1
}

func ExampleMiddleware() {
	c := mustConnect()
	defer func() { _ = c.Close() }()

	perKey := client.TokenBucket(1, 1, time.Hour)
	guard := client.Middleware(func(r *http.Request) (client.Decision, error) {
		return c.Allow(r.Context(), perKey.For("api:"+r.Header.Get("X-Api-Key")))
	})
	handler := guard(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))

	for range 2 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/", nil))
		fmt.Println(w.Code, w.Header().Get("RateLimit-Remaining"))
	}
	// Output:
	// 204 0
	// 429 0
}

func ExampleLeaser() {
	c := mustConnect()
	defer func() { _ = c.Close() }()

	leaser, err := c.NewLeaser(client.TokenBucket(10_000, 10_000, time.Second), client.LeaseOptions{Batch: 100})
	if err != nil {
		log.Print(err)
		return
	}
	defer func() { _ = leaser.Close() }()

	d, err := leaser.Allow(context.Background(), "ingest", 1)
	fmt.Println(d.Allowed, d.Remaining, err)
	// Output: true 9999 <nil>
}

func ExampleClient_Hold() {
	ctx, c := context.Background(), mustConnect()
	defer func() { _ = c.Close() }()

	tokens := client.CalendarWindow(1_000_000, client.MonthFrom(15), time.UTC)
	hold, err := c.Hold(ctx, tokens.For("tokens:acme").Cost(4000))
	if err != nil || !hold.Allowed {
		return
	}
	defer func() { _ = hold.Cancel(ctx) }() // unless it has been settled

	d, err := hold.Settle(ctx, 1270)
	fmt.Println(hold.Remaining, d.Remaining, err)
	// Output: 996000 998730 <nil>
}
