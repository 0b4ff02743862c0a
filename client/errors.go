package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rlserver/rlserver/internal/base/fault"
)

var (
	// ErrUnavailable is in the error of a call that met an outage, and for which no
	// fallback can stand in: [Client.Reset], [Client.Release], [Client.Settle],
	// [Client.AtLeast], [Leaser.Close], and those that manage subjects and export usage.
	ErrUnavailable = errors.New("rlserver: the server is unavailable")
	// ErrExceedsLimit is from [Client.Wait] and [Client.Queue], for a cost that no wait would let through.
	ErrExceedsLimit = errors.New("rlserver: the cost exceeds the limit")
	// ErrUnknownID is from [Client.Settle], for a charge that was denied, never reached the server,
	// or is no longer remembered.
	ErrUnknownID = errors.New("rlserver: the server knows no charge with this id")
	// ErrNotFinal is in the error from [Client.Usage] in the ten minutes after a period has closed, while its calls
	// can still be settled. The text says when to ask again.
	ErrNotFinal = errors.New("rlserver: it is too early to export")

	errClosed = errors.New("rlserver: the client is closed")
)

// outageReplies begin the error replies that say nothing against the call.
var outageReplies = []string{
	"CLUSTERDOWN", "TRYAGAIN", "IOERR", "LOADING", "MASTERDOWN", "READONLY", "BUSY", "MISCONF", "OOM", "MOVED",
	"ERR max number of clients",
}

// classify marks an error from go-redis with ErrUnavailable, unless it is the caller's to mend.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, redis.ErrClosed):
		return errClosed
	case redis.HasErrorPrefix(err, "NOID"):
		return ErrUnknownID
	case redis.HasErrorPrefix(err, "NOTFINAL"):
		return fmt.Errorf("%w: %s", ErrNotFinal, strings.TrimPrefix(err.Error(), "NOTFINAL "))
	case isTLSMismatch(err), isReply(err) && !isOutageReply(err):
		return fmt.Errorf("rlserver: %w", err)
	}
	// The cause is not wrapped, or our timeout would pass for the caller's deadline.
	return fmt.Errorf("%w: %s", ErrUnavailable, err.Error())
}

func isOutage(err error) bool { return errors.Is(err, ErrUnavailable) }

// affectsEveryCall reports whether an error from go-redis is about the connection. A
// reply such as OOM or CLUSTERDOWN may be about one key, and must not take the
// server away from the others.
func affectsEveryCall(err error) bool {
	return err != nil && (!isReply(err) || redis.IsAuthError(err) || strings.Contains(err.Error(), "max number of clients"))
}

func isReply(err error) bool { return fault.Is[redis.Error](err) }

// isOutageReply reads the reply's code, since go-redis has no type for several of them.
func isOutageReply(err error) bool {
	return slices.ContainsFunc(outageReplies, func(prefix string) bool { return strings.HasPrefix(err.Error(), prefix) })
}

// isTLSMismatch reports whether one side refused the other's certificate, or the server has no TLS.
func isTLSMismatch(err error) bool {
	untrusted := fault.Is[*tls.CertificateVerificationError](err)
	plain := fault.Is[tls.RecordHeaderError](err)
	op, ok := errors.AsType[*net.OpError](err)
	return untrusted || plain || ok && op.Op == "remote error"
}
