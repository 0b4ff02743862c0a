package limiter

import (
	"errors"
	"fmt"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/shards"
)

// The bounds on a request.
const (
	MaxKeySize = 4 << 10
	MaxLayers  = 16
	MaxIDSize  = 128
	// MaxLimit is the largest that a limit can be.
	MaxLimit = 1_000_000_000_000_000
	// An id is remembered for DefaultKeep, unless its call asks for up to MaxKeep.
	DefaultKeep = shards.IDLife
	MaxKeep     = 7 * algorithms.Day
)

// ErrKeySize refuses a key longer than MaxKeySize.
var ErrKeySize = errors.New("a key is at most 4096 bytes")

// Request is one or more limits that are spent together: all of them, or none.
type Request struct {
	// Layers each have a key of their own. Leaky, Reserve and UpTo go with one layer only.
	Layers []Layer
	Options
	// Policy is nil unless the layers come from one.
	Policy *FromPolicy
	// Filler is nil unless the store is crowded.
	Filler *shards.Filler

	receipt     shards.Key
	receiptName [shards.HiddenNameSize]byte
}

// FromPolicy is what a policy adds to a request. Its layers may differ from one use of an id to the next,
// and a key of theirs that holds anything else is carried over, where it would be a WrongTypeError.
type FromPolicy struct {
	// Ban, unless nil, says that the last layer is not a limit, but a ban.
	Ban *Ban
	// Extension is nil unless the subject may have records beside its keys. Those are in Records.
	Extension Extension
	Records   []shards.Key
	// IsShadow says that a denial will not be enforced, so its meters are charged and its id is remembered.
	IsShadow bool
	// PausedMs, unless 0, denies a new spend with at least that wait. The extension's Load sets it.
	PausedMs int64

	// The rest is for a request with an id. OwnKey is what that belongs to, in place of the first
	// layer's key. It begins with shards.GroupedPrefix and a tag.
	OwnKey []byte
	// KeysPrint and CostsPrint take the layers' place in telling a repeat from another call.
	KeysPrint, CostsPrint uint64
	// Subject is remembered with the id, and so is Memo, for the extension. A settle that has no
	// memo gets that of its call.
	Subject Subject
	Memo    []byte
	// Secret, unless nil, is what the call gave for the subject whose fingerprint ends its keys. A receipt's digests go by
	// that, so that they are the same as before there was a fingerprint.
	Secret []byte
}

// Subject is whom an id is about, by which it can be found and deleted.
type Subject struct {
	// Scope is not 0. It stands for the policy.
	Scope uint64
	Name  []byte
	// IsBilled makes the id outlast a flush, as the subject's bill does.
	IsBilled bool
}

// Meter keeps a layer's count in place of its key, and decides in place of its algorithm. It knows the call's time.
type Meter interface {
	Decide(call algorithms.Call, d *algorithms.Decision)
	// Raise charges more for an earlier call, and Lower takes back part of one of its charges.
	Raise(amount int64, calledAt algorithms.Micros, d *algorithms.Decision)
	Lower(amount int64, chargedAt, calledAt algorithms.Micros, d *algorithms.Decision)
	// Withhold counts an amount as spent, and does not bill it.
	Withhold(amount int64, d *algorithms.Decision)
	// ChargedAt returns the time of the latest charge, for Lower.
	ChargedAt() algorithms.Micros
	// IsNew reports whether a charge would add a record to the store.
	IsNew() bool
}

// Extension keeps records beside a request's keys, under the same lock and in the same commit.
type Extension interface {
	// Load may change the layers' rules and entries, before they are decided.
	Load(space Keyspace) error
	// HasRecords reports whether Load has found any.
	HasRecords() bool
	// Store comes after the decision. The entry of each layer that then says Changed is stored.
	Store(space Keyspace, result *Result) error
}

// Layer is a limit on one key, and what the request costs there.
type Layer struct {
	Key  shards.Key
	Rule *algorithms.Rule
	Cost algorithms.Amount
	// OwnRule is the subject's, if the call's plan has replaced that with one which counts in another way.
	OwnRule *algorithms.Rule
	// Meter is nil unless an extension has set it.
	Meter Meter
	// IsLeftOut marks a layer that only holds a position. It costs nothing, and does not bind.
	IsLeftOut bool

	// Entry is a copy of the key's, while it is being decided.
	Entry shards.Entry
	// Decision is the layer's own. If the request is denied, it describes the key with nothing spent.
	algorithms.Decision
	// uncounted is what its last Force left out.
	uncounted algorithms.Amount
	// firstObject is a new key's, so that none is allocated.
	firstObject algorithms.Packed
}

// Options apply to all of a request's layers. The zero value spends the cost if it fits.
type Options struct {
	Mode algorithms.Mode
	// Peek answers, but changes nothing.
	Peek bool
	// Block asks for an allowed answer to be held back until its wait is over. See also NeedsTicket.
	Block bool
	// HasAt says to decide at the time At, and not at the server's.
	HasAt bool
	At    algorithms.Micros
	// MaxWait is for Reserve, Age for Refund, and Holder for a lease.
	MaxWait, Age algorithms.Micros
	Holder       []byte

	// ID, unless nil, makes a repeat of an allowed call spend nothing, for as long as Keep.
	ID   []byte
	Keep algorithms.Micros // 0 for DefaultKeep
	// Settles says to correct the call that had the ID, to these costs. Mode then means nothing.
	Settles bool
	// Durable keeps an allowed call's keys and id from being evicted.
	Durable bool
	// ForHeaders breaks ties between exhausted layers in favour of the one that resets last.
	ForHeaders bool
	// IsVerbose gives each layer a decision, even for a repeat.
	IsVerbose bool
	// IsUnbilled keeps a Force off the bill.
	IsUnbilled bool
	// Line is nil unless one of its options is given.
	Line *LineOptions
	// YieldMs, unless 0, denies a new spend with at least that wait, since others are in line before it.
	YieldMs int64
}

// Reset empties the request, and keeps its memory.
func (r *Request) Reset() {
	r.Layers = r.Layers[:0]
	r.Options, r.Policy = Options{}, nil
}

// HasBan reports whether the last layer is one.
func (r *Request) HasBan() bool { return r.Policy != nil && r.Policy.Ban != nil }

func (r *Request) isShadow() bool { return r.Policy != nil && r.Policy.IsShadow }

// limits returns the layers without the ban.
func (r *Request) limits() []Layer {
	if r.HasBan() {
		return r.Layers[:len(r.Layers)-1]
	}
	return r.Layers
}

// alwaysPasses reports whether the request accounts for what has been let in before.
func (o *Options) alwaysPasses() bool {
	return o.Settles || o.Mode == algorithms.Force || o.Mode == algorithms.Refund || o.Mode == algorithms.AtLeast
}

// Add appends a layer, and returns it.
func (r *Request) Add(key []byte, rule *algorithms.Rule, cost algorithms.Amount) *Layer {
	n := len(r.Layers)
	if n == cap(r.Layers) {
		r.Layers = append(r.Layers, Layer{})
	}
	r.Layers = r.Layers[:n+1]
	l := &r.Layers[n]
	l.Key.Name, l.Rule, l.Cost, l.OwnRule, l.Meter, l.IsLeftOut = key, rule, cost, nil, nil, false
	return l
}

// TimeAt returns when the request acts, given the server's time.
func (o *Options) TimeAt(now algorithms.Micros) algorithms.Micros {
	if o.HasAt {
		return o.At
	}
	return now
}

// MayLift reports whether the request could leave more of a limit free than there
// was: by a refund, or by moving a key's time.
func (o *Options) MayLift() bool { return (o.Mode == algorithms.Refund || o.HasAt) && !o.Peek }

// Corrects reports whether the request sets right what was spent, or books it at another time. A settle is left out.
func (o *Options) Corrects() bool {
	return (o.Mode == algorithms.Refund || o.Mode == algorithms.AtLeast || o.HasAt) && !o.Settles
}

// Result is the answer to a request.
type Result struct {
	// Decision is that of the layer that binds, or else of the ban.
	algorithms.Decision
	// Position is that of the layer that binds, from 1, or 0 if a ban, a pause or a subject's line denies.
	// Cause is the same, except that a denial which starts a ban keeps its layer's.
	Position, Cause int
	// Algorithm is that layer's.
	Algorithm algorithms.Algorithm
	// Rule is the one whose limit the decision has. It lasts as long as the request's layers do.
	Rule *algorithms.Rule
	// Time is the server time of the decision.
	Time algorithms.Micros
	// IsRepeat says that the answer is an earlier call's, and the layers have no decisions.
	IsRepeat bool
	// IsDurable says that the request is Durable, or is about a call that was.
	IsDurable bool
}

// InvalidError refuses one part of a request.
type InvalidError struct {
	Name, QuotedValue string
	// Cause says what would be accepted.
	Cause error
}

// Invalid returns an InvalidError.
func Invalid(name string, value []byte, cause error) error {
	return InvalidError{Name: name, QuotedValue: usertext.Quote(value), Cause: cause}
}

func (e InvalidError) Error() string {
	return fmt.Sprintf("invalid %s %s: %v", e.Name, e.QuotedValue, e.Cause)
}

// Kind is for package fault.
func (InvalidError) Kind() fault.Kind { return fault.Invalid }

func (e InvalidError) Unwrap() error { return e.Cause }

// WrongTypeError reports a live key that holds something else.
type WrongTypeError struct {
	// Holds is 0 if the key holds no limiter at all.
	Holds, Asked algorithms.Algorithm
}

func (e WrongTypeError) Error() string {
	const text = "Operation against a key holding the wrong kind of value"
	if e.Holds == 0 {
		return text
	}
	return fmt.Sprintf("%s: it holds a %s limiter, not %s; use another key, or DEL this one", text, e.Holds, e.Asked)
}

// Kind is for package fault.
func (WrongTypeError) Kind() fault.Kind { return fault.WrongType }

// MayRunTwice reports whether the request has an id that is sure to outlast any failover.
func (r *Request) MayRunTwice() bool { return r.ID != nil && (r.Keep == 0 || r.Keep >= DefaultKeep) }
