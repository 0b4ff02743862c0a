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

// This needs a server with the policies of examples/policies.yaml.
func ExampleConnect() {
	ctx, app := context.Background(), http.NotFoundHandler()
	c, err := client.Connect(ctx, client.Options{Addr: "127.0.0.1:6379", OnOutage: client.FailOpen()})
	if err != nil {
		log.Print(err)
		return
	}
	defer func() { _ = c.Close() }()

	api := client.Policy("api")
	guard := client.Middleware(func(r *http.Request) (client.Decision, error) {
		if key := r.Header.Get("X-Api-Key"); key != "" {
			return c.Allow(r.Context(), api.For(key))
		}
		return c.Allow(r.Context(), api.For(r.RemoteAddr).Anonymous())
	})
	http.Handle("/", guard(app))
}

func ExampleAll() {
	ctx, c := context.Background(), mustConnect()
	defer func() { _ = c.Close() }()

	calls, words := client.TokenBucket(20, 10, time.Second), client.SlidingWindow(5000, time.Hour)
	d, err := c.Allow(ctx, client.All(calls.For("{ada}:calls"), words.For("{ada}:words").Cost(1200)))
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

	app := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })

	perKey := client.TokenBucket(1, 1, time.Hour)
	guard := client.Middleware(func(r *http.Request) (client.Decision, error) {
		return c.Allow(r.Context(), perKey.For("api:"+r.Header.Get("X-Api-Key")))
	})
	handler := guard(app)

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
	ctx, c := context.Background(), mustConnect()
	defer func() { _ = c.Close() }()

	leaser, err := c.NewLeaser(client.TokenBucket(10_000, 10_000, time.Second), client.LeaseOptions{Batch: 100})
	if err != nil {
		log.Print(err)
		return
	}
	defer func() { _ = leaser.Close() }()

	d, err := leaser.Allow(ctx, "ingest", 1)
	fmt.Println(d.Allowed, d.Remaining, err)
	// Output: true 9999 <nil>
}

// generate stands for work whose cost is known only once it is done.
func generate() (tokensUsed float64) { return 1270 }

func ExampleClient_Hold() {
	ctx, c := context.Background(), mustConnect()
	defer func() { _ = c.Close() }()

	tokens := client.CalendarWindow(1_000_000, client.MonthFrom(15), time.UTC)
	hold, err := c.Hold(ctx, tokens.For("tokens:acme").Cost(4000))
	if err != nil {
		log.Print(err)
		return
	}
	defer func() { _ = hold.Cancel(context.WithoutCancel(ctx)) }() // does nothing once it is settled
	if !hold.Allowed {
		fmt.Println("over quota")
		return
	}

	used := generate()
	d, err := hold.Settle(ctx, used)
	fmt.Println(hold.Remaining, d.Remaining, err)
	// Output: 996000 998730 <nil>
}

// This needs a server with the policies of examples/llm.
func ExampleHold_SettleUnits() {
	ctx, c := context.Background(), mustConnect()
	defer func() { _ = c.Close() }()

	acme := client.Policy("llm").For("acme")
	hold, err := c.Hold(ctx, acme.Per("key", "k1").Unit("tokens", 4000))
	if err != nil {
		log.Print(err)
		return
	}
	defer func() { _ = hold.Cancel(context.WithoutCancel(ctx)) }() // does nothing once it is settled
	if !hold.Allowed {
		fmt.Println("try again in", hold.Wait)
		return
	}

	used := generate()
	d, err := hold.SettleUnits(ctx, map[string]float64{"tokens": used})
	fmt.Println(d.Remaining, err)
}
