package dashboard

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/http/endpoint"
	"github.com/rlserver/rlserver/shards"
)

var (
	errNotFromPage = errors.New("a change needs the header X-Requested-With")
	errDatabase    = errors.New("db must be from 0 to 15")
	errKind        = errors.New("kind must be plan, cycle or limit")
)

// outcome is the answer to a change, as the routes under /v1/ give it.
type outcome struct {
	Changed bool `json:"changed"`
}

// change guards a route that changes something, with a header that another site's page cannot send. That is
// for browsers too old to say where a request is from.
func change(serve func(*endpoint.Exchange)) func(*endpoint.Exchange) {
	return data(access.Write, func(x *endpoint.Exchange) {
		if x.Header("X-Requested-With") == nil {
			x.WriteError(http.StatusForbidden, errNotFromPage)
			return
		}
		serve(x)
	})
}

func (d Dashboard) deleteKey(x *endpoint.Exchange) {
	db, err := strconv.Atoi("0" + x.Query("db"))
	if err != nil || db >= shards.Databases {
		x.WriteError(http.StatusBadRequest, errDatabase)
		return
	}
	name := x.Query("name")
	endpoint.Answer(x, endpoint.Line("DEL", name), func(c *engine.Caller) (outcome, error) {
		c.DB = db
		wasThere, err := d.Engine.Delete(c, []byte(name))
		return outcome{wasThere}, err
	})
}

// swapRequest names one thing that can be assigned. Each of the page's changes to a plan is one, and so is its undo.
type swapRequest struct {
	Kind     string             `json:"kind"`
	Limit    string             `json:"limit"`
	Per      string             `json:"per"`
	PerValue string             `json:"perValue"`
	Seen     []grammar.Assigned `json:"seen"`
	Wanted   []grammar.Assigned `json:"wanted"`
}

func readSwap(body []byte) (grammar.Change, error) {
	var r swapRequest
	if err := json.Unmarshal(body, &r); err != nil {
		return grammar.Change{}, err
	}
	thing := [][]byte{[]byte(r.Kind)}
	switch r.Kind {
	case "plan", "cycle":
	case "limit":
		thing = append(thing, []byte(r.Limit))
	default:
		return grammar.Change{}, errKind
	}
	if r.Per != "" {
		thing = append(thing, []byte("PER"), []byte(r.Per), []byte(r.PerValue))
	}
	return grammar.ReadSwap(thing, r.Seen, r.Wanted)
}

func (d Dashboard) swap(x *endpoint.Exchange) {
	swap, err := readSwap(x.PostBody())
	if err != nil {
		x.WriteError(http.StatusBadRequest, err)
		return
	}
	sc := engine.SubjectChange{Subject: subjectOf(x), Change: swap}
	line := endpoint.Line(endpoint.CommandLine("RL."+strings.ToUpper(swap.Name()), sc.Subject, swap.Format()...)...)
	endpoint.Answer(x, line, func(c *engine.Caller) (outcome, error) {
		changed, err := d.Engine.Change(c, sc)
		return outcome{changed.HadAny}, err
	})
}

// subjectOf reads the policy from the path, and the rest from a foundSubject's Query.
func subjectOf(x *endpoint.Exchange) engine.Subject {
	return engine.Subject{Policy: x.Name, Name: []byte(x.Query("subject")), IsAnonymous: x.Query("anonymous") == "true"}
}
