package command

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/cluster/forward"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/internal/redis/compat"
)

// Reasons to close a connection.
var (
	errQuit   = errors.New("the client sent QUIT")
	errKilled = errors.New("the client was killed")
	errGone   = errors.New("the client hung up while its reply was held")
	errBug    = errors.New("the command met a bug")
)

// Conn is where a session's replies go.
type Conn interface {
	Addresses() (remote, local string)
	UsesTLS() bool
	Send(replies []byte) error
	// WatchForHangUp calls gone if the client leaves before stop is called.
	WatchForHangUp(gone func()) (stop func())
	// Wake has Handle called soon if the session HasOutput, and Abort cuts the client off.
	// Other sessions call them too.
	Wake()
	Abort()
}

// Session is one client's commands, in order. It is for one goroutine at a time.
type Session struct {
	service *Service
	conn    Conn // nil for the commands of another node
	caller  engine.Caller
	framer  resp.Framer
	// workspace is lent to the session while it runs commands.
	*workspace
	settings

	// closing, unless nil, is why no further command may run.
	closing error
	// mayHaveWaited says that a command of this batch is one that can wait.
	mayHaveWaited bool
	// isPutOff says that the last batch could not begin without a wait, and so comes again.
	isPutOff bool
	// unobserved counts the decisions whose replies are written, and not yet sent.
	unobserved  int
	lastCommand *command
	published   publishedInfo

	// These are nil or empty until they are needed.
	multi      *multi
	watches    txn.Watches
	subscriber *compat.Subscriber
	monitor    *monitor
	transfer   *transfer
	// isBackingUp and isRestoring say that the start of one has been logged, and not its end.
	isBackingUp, isRestoring bool
	// kept pays for multi, watches and subscriber.
	kept budget.Loan
	// interrupted is checkProgress, bound once.
	interrupted func() error

	// router is nil outside a cluster, and for the commands of another node, which go no further.
	router *router
	// transactionSlot is where all of a transaction's keys must be. It begins as slotHint.
	transactionSlot, slotHint int

	id        int64
	opened    time.Time
	localAddr string
}

// settings are what a client has set for its connection, beside its user and database.
type settings struct {
	name, libName, libVersion string
	isRESP3, isTracking       bool
	// namesKinds is for a session that serves another node: see writeError.
	namesKinds bool
}

func (service *Service) newSession(name string, user *access.User) *Session {
	s := &Session{service: service, caller: engine.NewCaller(name, user), slotHint: forward.NoSlot}
	s.caller.Now, s.kept = service.Engine.Now(), budget.Loan{Own: ownKeptSize}
	return s
}

// keep pays for the session's queued commands, watches and subscriptions, and for so many bytes more.
func (s *Session) keep(more int) error {
	size := more + s.watches.Bytes()
	if s.multi != nil && !s.multi.isFailed {
		size += s.multi.size
	}
	if s.subscriber != nil {
		size += s.subscriber.Bytes()
	}
	if size > ownKeptSize && s.kept.Size() == ownKeptSize {
		s.kept.Pool = s.service.keptMemoryOf(s.caller.User.Name)
	}
	if !s.kept.Resize(size) {
		return resp.ErrClientMemory
	}
	return nil
}

// letGo comes after any of those have become fewer.
func (s *Session) letGo() { _ = s.keep(0) }

// Handle runs the whole commands at the start of in, sends their replies at once, and
// returns how many bytes they took. An error says to close the connection.
//
// isQuick says that none of them can wait, as for a lock, a script or another node.
// Unless it mayWait, it stops before the first that would, or once it has run for long.
func (s *Session) Handle(in []byte, mayWait bool) (used int, isQuick bool, err error) {
	defer s.survivePanic(&err)
	s.begin(mayWait)
	if !s.isPutOff {
		s.caller.Arrived = s.began
	}
	s.mayHaveWaited, s.isPutOff = false, false
	if errors.Is(s.closing, access.ErrProtected) {
		s.out.Error("DENIED " + s.closing.Error())
	}
	for more := len(in) > 0; more && s.closing == nil; {
		var end int
		var malformed error
		end, more, malformed = s.frameGroup(in, used)
		if ran := s.runGroup(); ran < len(s.calls) {
			used, s.framer, s.mayHaveWaited = s.calls[ran].start, resp.Framer{}, true
			s.isPutOff = used == 0
			break
		}
		used = end
		if malformed != nil {
			s.refuse(malformed)
		}
	}
	if mayWait {
		s.deliver()
	}
	s.flush()
	s.counter.received.Add(int64(used))
	s.end(cap(in))
	return used, !s.mayHaveWaited, s.closing
}

// runGroup runs the calls that are framed, and returns how many. It stops when the
// connection is closing, and before one that would wait if the session must not.
func (s *Session) runGroup() (ran int) {
	if s.router != nil {
		defer s.router.endSchedule()
	}
	s.prefetch()
	for ran < len(s.calls) && s.closing == nil && !s.mustYield(ran) {
		n := s.decideBatch(ran)
		if n == 0 {
			if errors.Is(s.dispatch(ran), limiter.ErrBusy) {
				break
			}
			n = 1
		}
		ran += n
		if s.held.until != 0 {
			s.hold()
		} else if s.out.Len() >= flushSize && !s.caller.MustNotWait {
			s.flush()
			s.resume()
		}
		if err := s.service.Interrupted(); err != nil {
			s.closing = err
		}
	}
	return ran
}

// mustYield reports whether a session that must not wait has done so much that others would
// have to, if it ran the call at an index.
func (s *Session) mustYield(i int) bool {
	const longestTurn = algorithms.Millisecond
	if !s.caller.MustNotWait || s.calls[i].start == 0 {
		return false
	}
	now := s.caller.Now
	if !s.isClockFresh() {
		now = s.service.Engine.Now()
	}
	return s.out.Len() >= flushSize || now-s.began > longestTurn
}

// refuse closes the connection for input that is not RESP.
func (s *Session) refuse(malformed error) {
	if s.closing != nil {
		return
	}
	s.closing = malformed
	if !errors.Is(malformed, resp.ErrHTTP) {
		s.out.Error(malformed.Error())
	}
}

// survivePanic confines a bug to the session that met it.
func (s *Session) survivePanic(err *error) {
	if cause := recover(); cause != nil {
		s.service.Logger.Error("a command met a panic; please report it", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		*err = errBug
		if s.workspace != nil {
			s.out.Reset()
		}
	}
}

// Close ends the session.
func (s *Session) Close(reason error) {
	defer s.survivePanic(new(error))
	defer s.service.clients.remove(s)
	s.endMonitor()
	s.endSubscriptions()
	s.endMulti()
	s.endTransfer()

	client, cause := slog.String("client", s.caller.Name), slog.String("reason", reason.Error())
	switch {
	case fault.Is[resp.ProtocolError](reason), errors.Is(reason, compat.ErrInboxFull):
		s.service.Warn("cut off a client", client, cause)
	case errors.Is(reason, resp.ErrHTTP):
		s.service.Warn("dropped an HTTP request: this port speaks RESP", client)
	case errors.Is(reason, access.ErrProtected):
		s.service.Warn("refused a client that is not local: set a password, or --protected-mode no", client)
	default:
		s.service.Logger.Debug("connection closed", client, cause)
	}
}
