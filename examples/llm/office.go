package main

import (
	"errors"
	"net/http"
	"time"

	"github.com/rlserver/rlserver/client"
)

const tokensPerCent = 1000

// office is for the service's staff, and for its payment provider's webhooks.
func (s service) office() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /customers/{customer}/plan/{plan}", s.setPlan)
	mux.HandleFunc("GET /invoices", s.invoices)
	return mux
}

func (s service) setPlan(w http.ResponseWriter, r *http.Request) {
	err := s.limiter.Assign(r.Context(), llm.For(r.PathValue("customer")), client.Assignment{Plan: r.PathValue("plan"), Note: "from the office"})
	if errors.Is(err, client.ErrUnavailable) {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

type invoice struct {
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	Tokens int64     `json:"tokens"`
	Cents  int64     `json:"cents"`
}

// invoices prices each customer's month so far, or with ?closed the periods that have lately closed.
// A change of plan or cycle can give one customer several of those.
func (s service) invoices(w http.ResponseWriter, r *http.Request) {
	byCustomer := map[string][]invoice{}
	for usage, err := range s.limiter.Usage(r.Context(), client.UsageQuery{Policy: "llm", Limit: "monthly", Previous: r.URL.Query().Has("closed")}) {
		if err != nil {
			fail(w, err)
			return
		}
		cents := (usage.Used + tokensPerCent - 1) / tokensPerCent
		byCustomer[usage.Subject] = append(byCustomer[usage.Subject], invoice{usage.Start, usage.End, usage.Used, cents})
	}
	writeJSON(w, byCustomer)
}
