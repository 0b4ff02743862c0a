package dashboard

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/internal/http/endpoint"
	"github.com/rlserver/rlserver/shards"
)

var (
	errNotFromPage = errors.New("a reset needs the header X-Requested-With")
	errDatabase    = errors.New("db must be from 0 to 15")
)

// target is a key in a database, or with a policy a subject.
type target struct {
	engine.Subject
	db int
}

func targetOf(x *endpoint.Exchange) (t target, ok bool) {
	db, err := strconv.Atoi("0" + x.Query("db"))
	if err != nil || db >= shards.Databases {
		x.WriteError(http.StatusBadRequest, errDatabase)
		return t, false
	}
	subject := engine.Subject{Name: []byte(unescape(x.Query("name"))), Policy: []byte(x.Query("policy")), IsAnonymous: x.Query("anonymous") == "true"}
	return target{subject, db}, true
}

// finding is the answer about one target. The page does not ask for it, but programs may.
type finding struct {
	// Type is a key's, or "none".
	Type   string      `json:"type,omitempty"`
	Fields [][2]string `json:"fields,omitempty"`

	IsExempt bool       `json:"isExempt,omitempty"`
	BanMs    int64      `json:"banMs,omitempty"`
	Limits   []standing `json:"limits,omitempty"`
}

type standing struct {
	Name      string `json:"name"`
	Text      string `json:"text"`
	Limit     int64  `json:"limit"`
	Remaining int64  `json:"remaining"`
	ResetMs   int64  `json:"resetMs"`
}

func (d Dashboard) lookUp(x *endpoint.Exchange) {
	t, ok := targetOf(x)
	if !ok {
		return
	}
	line, find := []string{"RL.INFO", string(t.Name)}, d.findKey
	if len(t.Policy) > 0 {
		line, find = endpoint.CommandLine("RL.INSPECT", t.Subject), d.findSubject
	}
	if f, ok := endpoint.Ask(x, t.db, endpoint.Line(line...), func(c *engine.Caller) (finding, error) { return find(c, t) }); ok {
		endpoint.WriteJSON(x, http.StatusOK, f)
	}
}

func (d Dashboard) findKey(c *engine.Caller, t target) (finding, error) {
	info, err := d.Engine.Describe(c, engine.KeyQuery{Key: t.Name})
	f := finding{Type: info.Type}
	if info.Algorithm != "" {
		f.Fields = append(f.Fields, [2]string{"algorithm", info.Algorithm})
	}
	if info.Type != txn.TypeNone {
		f.Fields = append(f.Fields, [2]string{"ttl_ms", strconv.FormatInt(info.LifeMs, 10)})
	}
	for _, field := range info.State {
		f.Fields = append(f.Fields, [2]string{field.Name, cmp.Or(field.Decimal, strconv.FormatInt(field.Whole, 10))})
	}
	return f, err
}

func (d Dashboard) findSubject(c *engine.Caller, t target) (finding, error) {
	found, err := d.Engine.Inspect(c, engine.SubjectQuery{Subject: t.Subject})
	if err != nil {
		return finding{}, err
	}
	f := finding{IsExempt: found.IsExempt, BanMs: found.BanMs}
	for _, l := range found.Limits {
		f.Limits = append(f.Limits, standing{l.Name, l.Rule, l.Limit, l.Remaining, l.ResetMs})
	}
	return f, nil
}

// reset takes a header that another site's page cannot send, for browsers too old to
// say where a request is from.
func (d Dashboard) reset(x *endpoint.Exchange) {
	if x.Header("X-Requested-With") == nil {
		x.WriteError(http.StatusForbidden, errNotFromPage)
		return
	}
	t, ok := targetOf(x)
	if !ok {
		return
	}
	line, reset := []string{"DEL", string(t.Name)}, func(c *engine.Caller) (bool, error) { return d.Engine.Delete(c, t.Name) }
	if len(t.Policy) > 0 {
		line, reset = endpoint.CommandLine("RL.RESET", t.Subject), func(c *engine.Caller) (bool, error) {
			changed, err := d.Engine.Reset(c, engine.SubjectQuery{Subject: t.Subject})
			return changed.HadAny, err
		}
	}
	if wasThere, ok := endpoint.Ask(x, t.db, endpoint.Line(line...), reset); ok {
		endpoint.WriteJSON(x, http.StatusOK, map[string]bool{"wasThere": wasThere})
	}
}
