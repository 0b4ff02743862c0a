package command

import (
	"errors"
	"iter"
	"strconv"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/budget"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/resp/backup"
	"github.com/rlserver/rlserver/internal/storage/frames"
)

const (
	// A reply has up to twice backupReplySize of a backup. That needs nothing of the memory
	// for large replies, so slow readers cannot make a backup fail.
	backupReplySize = budget.OwnBytes * 3 / 8
	// maxHeldFrame bounds one frame of a restore.
	maxHeldFrame = 1 << 30
)

var (
	errNoPart    = errors.New("no part has been begun")
	errFrameSize = errors.New("a frame of a backup is at most 1 GiB")
)

// transfer is a backup or a restore that a session is in the midst of.
type transfer struct {
	next func() (frames.Frame, error, bool)
	stop func()
	// unsent is the rest of a frame that was too large for one reply.
	unsent frames.Frame
	// held is the start of one that was too large for one command.
	held []byte
	// isLastPart says that the backup ends with it.
	isLastPart bool
}

func backupCommands() []*command {
	const flags = flagAdmin | flagNoScript | flagNoMulti
	return inGroup("server", []*command{
		{name: "rl.backup", arity: -2, flags: flags, summary: "Is what \"rlserver backup\" calls.", subcommands: []*command{
			{name: "info", arity: 2, run: describeContents, summary: "Counts the parts, and the keys of all nodes."},
			{name: "begin", arity: 3, run: beginPart, usage: "part", summary: "Begins to copy one part."},
			{name: "next", arity: 2, run: nextPieces, summary: "Gives more of it, or nothing at its end."},
		}},
		{name: "rl.restore", arity: -2, flags: flags, summary: "Is what \"rlserver restore\" calls.", subcommands: []*command{
			{name: "hold", arity: 3, run: holdPiece, usage: "bytes", summary: "Keeps the start of a large frame."},
			{name: "apply", arity: 5, run: applyFrame, usage: "kind time bytes", summary: "Takes in a frame, and counts the keys that were evicted."},
		}},
	})
}

func transferError(err error) error {
	if fault.Is[backup.PassingError](err) {
		return resp.Error("TRYAGAIN " + err.Error())
	}
	return err
}

func describeContents(s *Session, _ [][]byte) error {
	contents, err := s.service.Backup.Describe(s.caller.User)
	s.out.Map(8)
	s.out.IntPair("format", int64(s.service.Engine.Store.Format()))
	s.out.IntPair("parts", int64(contents.Parts))
	s.out.IntPair("keys", int64(contents.Keys))
	s.out.IntPair("databases", int64(contents.Databases))
	s.out.Pair("policies", contents.Policies)
	s.out.Pair("libraries", contents.Libraries)
	s.out.IntPair("accounts", int64(contents.Accounts))
	s.out.Pair("memory_only", strconv.FormatBool(contents.IsMemoryOnly))
	return transferError(err)
}

func (s *Session) newTransfer() *transfer {
	s.endTransfer()
	s.transfer = new(transfer)
	return s.transfer
}

func (s *Session) endTransfer() {
	if s.transfer != nil && s.transfer.stop != nil {
		s.transfer.stop()
	}
	s.transfer = nil
}

func beginPart(s *Session, args [][]byte) error {
	part, err := resp.ParseInt(args[0])
	if err == nil {
		t := s.newTransfer()
		t.next, t.stop = iter.Pull2(s.service.Backup.Part(int(part)))
		t.isLastPart = int(part) == s.service.Backup.Parts()-1
	}
	return s.okUnless(err)
}

// nextPieces gives, for each piece of a frame, its kind and time, whether the frame ends
// there, and its bytes.
func nextPieces(s *Session, _ [][]byte) error {
	t := s.transfer
	if t == nil || t.next == nil {
		return errNoPart
	}
	var pieces resp.Writer
	count := 0
	for ; pieces.Len() < backupReplySize; count++ {
		if len(t.unsent.Body) == 0 {
			f, err, ok := t.next()
			if err != nil {
				s.endTransfer()
				return transferError(err)
			}
			if !ok {
				break
			}
			t.unsent = f
		}
		f := &t.unsent
		size := min(len(f.Body), backupReplySize)
		pieces.Array(4)
		pieces.Int(int64(f.Kind))
		pieces.Int(int64(f.Written))
		pieces.Bool(size == len(f.Body))
		pieces.Bulk(f.Body[:size])
		f.Body = f.Body[size:]
	}
	s.auditBackup(count == 0 && t.isLastPart)
	s.out.Array(count)
	s.out.Raw(pieces.Bytes())
	return nil
}

func holdPiece(s *Session, args [][]byte) error {
	t := s.transfer
	if t == nil {
		t = s.newTransfer()
	}
	if len(t.held)+len(args[0]) > maxHeldFrame {
		s.endTransfer()
		return errFrameSize
	}
	t.held = append(t.held, args[0]...)
	return s.okUnless(nil)
}

func applyFrame(s *Session, args [][]byte) error {
	body := args[2]
	if s.transfer != nil {
		body = append(s.transfer.held, body...)
		s.endTransfer()
	}
	kind, kindErr := resp.ParseInt(args[0])
	written, timeErr := resp.ParseInt(args[1])
	if kindErr != nil || timeErr != nil || kind != int64(frames.Kind(kind)) {
		return resp.ErrSyntax
	}
	evicted, err := s.restore(frames.Frame{Kind: frames.Kind(kind), Written: algorithms.Micros(written), Body: body})
	s.out.Int(evicted)
	return transferError(err)
}
