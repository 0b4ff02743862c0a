package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/core/grammar"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

var (
	errWholeCost   = errors.New("expected a whole number, since the policy has a window among its limits")
	errWholeAmount = errors.New("expected a whole number, since a window limits that unit")
)

// RequestBuilder is a request that a policy has filled in, and how. One that is used again keeps its memory.
type RequestBuilder struct {
	Policy *Policy
	Choice
	limiter.FromPolicy
	// Tag puts a name in the subject's slot.
	Tag []byte
	// subjectText is that of the subject's own key.
	subjectText KeyText

	keyText []byte
}

// Fill gives a request a layer for each of the policy's limits, or none if the subject is exempt. The choice must have been made.
func (f *RequestBuilder) Fill(r *limiter.Request, p *Policy, subject []byte, isAnonymous bool, call *grammar.Call) (err error) {
	added := &f.FromPolicy
	r.Layers, added.Records, added.PausedMs = r.Layers[:0], added.Records[:0], 0
	r.Policy, added.Ban, added.Extension, added.Memo, added.IsShadow = added, nil, nil, call.Plan, p.Shadow
	if len(subject) > limiter.MaxKeySize {
		return ErrSubjectSize
	}
	f.Policy, f.Tag, f.keyText = p, TagOf(subject), f.keyText[:0]
	f.subjectText = p.SubjectText(subject, isAnonymous)
	if call.Plan != nil || len(call.Units)+len(call.Pers) > 0 {
		err = f.checkNames(call)
	}
	for i := 0; i < len(p.Limits) && err == nil; i++ {
		own := &p.Limits[i]
		chosen, _ := f.Of(own)
		layer := r.Add(f.addKey(own, call), &chosen.Rule, call.Cost)
		if f.CallPlan != nil {
			layer.OwnRule = f.DisplacedBy(own, layer.Rule)
		}
		if own.Unit != "" || own.Per != "" || own.IsDurable || own.IsConcurrent() {
			err = own.price(layer, &r.Options, call)
		}
		if err == nil && !layer.Cost.IsWhole() && !f.IsExempt {
			err = own.CheckCost(layer)
		}
	}
	switch {
	case err != nil:
		return err
	case f.IsExempt:
		r.Layers = r.Layers[:0]
	case p.ban != nil || r.ID != nil || p.Pers != nil:
		// The ban's key names no limit, so it stays the same when those change.
		added.OwnKey = f.addKey(nil, call)
		if p.ban != nil {
			r.AddBan(added.OwnKey, p.ban)
		}
		if r.ID != nil {
			added.KeysPrint, added.CostsPrint = fingerprintsOf(call)
			added.Subject = limiter.Subject{Scope: p.IDScope(), Name: subject, IsBilled: p.HasMetered}
		}
	}
	return nil
}

// IDScope stands for the policy in the receipts of its ids.
func (p *Policy) IDScope() uint64 { return p.NameHash | 1 }

func (f *RequestBuilder) addKey(limit *Limit, call *grammar.Call) []byte {
	start := len(f.keyText)
	text := f.subjectText.AppendOf(BeginKey(f.keyText, f.Tag), limit, limit.ValueIn(call))
	f.keyText = text
	return text[start:]
}

// AppendText appends the text of the subject's key for a limit, or its own for nil, with a per value or none.
func (f *RequestBuilder) AppendText(buf []byte, limit *Limit, value []byte) []byte {
	return f.subjectText.AppendOf(buf, limit, value)
}

// checkNames refuses what the call names and the policy lacks. It also chooses the call's plan.
func (f *RequestBuilder) checkNames(call *grammar.Call) (err error) {
	p := f.Policy
	for _, unit := range call.Units {
		if !slices.Contains(p.Units, string(unit.Name)) {
			return p.Unknown("unit", unit.Name, p.Units)
		}
	}
	if call.Plan != nil {
		f.CallPlan, err = p.FindPlan(call.Plan)
	}
	return cmp.Or(err, p.CheckPers(call))
}

// CheckPers refuses a PER that no limit has.
func (p *Policy) CheckPers(call *grammar.Call) error {
	for _, per := range call.Pers {
		if !slices.Contains(p.Pers, string(per.Name)) {
			return p.Unknown("PER", per.Name, p.Pers)
		}
	}
	return nil
}

// FindReported returns the index of a limit of which a report says what is left.
func (p *Policy) FindReported(name []byte, call *grammar.Call) (int, error) {
	var names []string
	for i := range p.Limits {
		switch l := &p.Limits[i]; {
		case l.Name != string(name):
			names = append(names, l.Name)
		case l.IsConcurrent():
			return 0, CallError(fmt.Sprintf("the limit %s is concurrent, so only calls can take its places", usertext.Quote(name)))
		case l.Per != "" && l.ValueIn(call) == nil:
			return 0, CallError(fmt.Sprintf("the limit %s needs PER %s and a value", usertext.Quote(name), l.Per))
		default:
			return i, nil
		}
	}
	return 0, p.Unknown("limit", name, names)
}

// price sets what a call costs in the limit's layer, or says what the call lacks for that.
func (l *Limit) price(layer *limiter.Layer, options *limiter.Options, call *grammar.Call) error {
	var nothing algorithms.Amount
	isLook, lacked := call.Cost == nothing, ""
	switch amount, hasUnit := call.AmountOf(l.Unit); {
	case l.IsConcurrent():
		layer.Cost, lacked = placesFor(options, call)
	case l.Unit == "":
	case hasUnit || isLook:
		layer.Cost = amount
	default:
		lacked = "UNIT " + l.Unit + " and an amount (over HTTP, unit[" + l.Unit + "])"
	}
	if l.Per != "" && call.ValueOf(l.Per) == nil {
		layer.IsLeftOut = true
		if layer.Cost != nothing || !isLook || options.Settles {
			lacked = "PER " + l.Per + " and a value (over HTTP, per[" + l.Per + "])"
		}
	}
	switch {
	case lacked == "":
	case call.LeavesOut:
		layer.Cost, layer.IsLeftOut = nothing, true
	default:
		return CallError(fmt.Sprintf("the limit %s needs %s", usertext.Quote([]byte(l.Name)), lacked))
	}
	options.Durable = options.Durable || l.IsDurable && layer.Cost != nothing && !options.Peek
	return nil
}

// placesFor returns 1 for a call that goes in flight, and 0 for one that only looks or corrects.
func placesFor(options *limiter.Options, call *grammar.Call) (places algorithms.Amount, lacked string) {
	spends := call.Cost != places || slices.ContainsFunc(call.Units, func(u grammar.Unit) bool { return u.Amount != places })
	switch {
	case !spends || options.Mode == algorithms.Refund || options.Mode == algorithms.AtLeast:
		return places, ""
	case options.ID == nil && !options.Peek, options.Line != nil && options.Line.IsIDMade:
		return places, "an ID, which holds a place until it is settled"
	}
	return algorithms.Units(1), ""
}

// CheckCost refuses a fraction in the limit's layer, unless its rule is a bucket.
func (l *Limit) CheckCost(layer *limiter.Layer) error {
	switch {
	case layer.Cost.IsWhole() || layer.Rule.Algorithm.IsBucket():
		return nil
	case l.Unit != "":
		return limiter.Invalid("amount of "+l.Unit, []byte(layer.Cost.String()), errWholeAmount)
	}
	return limiter.Invalid("cost", []byte(layer.Cost.String()), errWholeCost)
}

// fingerprintsOf does not depend on the order of the call's parts, or on the policy. Receipts keep them.
func fingerprintsOf(call *grammar.Call) (pers, costs uint64) {
	const spread = 0x9e3779b97f4a7c15
	mix := func(name []byte, value uint64) uint64 {
		n := (xxhash.Sum64(name) ^ value) * spread
		return (n ^ n>>29) * spread >> 32
	}
	ofAmount := func(a algorithms.Amount) uint64 { return uint64(a.Floor())*spread + uint64(a.Billionths()) }
	costs = mix(nil, ofAmount(call.Cost))
	for _, unit := range call.Units {
		costs += mix(unit.Name, ofAmount(unit.Amount))
	}
	for _, per := range call.Pers {
		pers += mix(per.Name, xxhash.Sum64(per.Value)+1)
	}
	return pers, costs
}
