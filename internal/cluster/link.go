package cluster

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// A connection begins with a line from the dialler, "RLSERVER-CLUSTER needs purpose cluster
// name speaks callee", and a line in reply: "OK", or why not. needs is the protocol that the
// other side must speak, speaks is the dialler's latest, and callee is the node that it wants,
// unless any will do.
const (
	greeting = "RLSERVER-CLUSTER"

	purposeRaft  = "raft"
	purposeCalls = "calls"

	maxLineSize = 1 << 10
	// handshakeTimeout is for the side that accepts.
	handshakeTimeout = 5 * time.Second
)

var (
	errFrameSize    = errors.New("a message between nodes is at most 2 GiB")
	errOtherCluster = errors.New("the two nodes' directories belong to different clusters")
)

// nodeInfo is who a node says it is.
type nodeInfo struct {
	name string
	// cluster is 0 until it is in one.
	cluster atomic.Uint64
	// inForce is the latest protocol that is known to be in force there, or 0.
	inForce atomic.Int64
}

// needs returns the protocol that another node must speak. Each call is refused by one that
// lacks it, but raft's commands would not be.
func (info *nodeInfo) needs(purpose string) Protocol {
	if purpose == purposeRaft {
		return max(previousProtocol, Protocol(info.inForce.Load()))
	}
	return previousProtocol
}

// callerInfo is what a greeting says.
type callerInfo struct {
	purpose, name string
	cluster       uint64
}

// connect dials a node, and greets it.
func connect(ctx context.Context, security Security, to target, purpose string, self *nodeInfo) (net.Conn, error) {
	addr := to.addr
	conn, err := security.dial(ctx, addr, to.ip)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, _ = fmt.Fprintln(conn, greeting, self.needs(purpose), purpose, self.cluster.Load(), self.name, LatestProtocol, to.callee) // if this fails, so will the read
	reply, err := readLine(conn)
	switch {
	case !stop():
		return nil, fmt.Errorf("%s does not answer: %w", addr, ctx.Err())
	case err != nil:
		err = fmt.Errorf("%s hung up; is it a node's --cluster-addr, with the same secret or authority? %w", addr, err)
	case reply != "OK":
		err = fmt.Errorf("%s answered %q", addr, reply)
	default:
		return conn, nil
	}
	_ = conn.Close()
	return nil, err
}

// answerGreeting accepts or refuses a caller. Two clusters must never meet, or raft
// would take each one's log for the other's. Nor may a node answer for another, whose name
// still leads to the address that this one now has: its vote would count twice.
func answerGreeting(conn net.Conn, self *nodeInfo) (caller callerInfo, err error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	line, err := readLine(conn)
	if err != nil {
		return caller, err
	}
	var needs, speaks Protocol
	callee := self.name
	read, _ := fmt.Sscanf(line, greeting+" %d %s %d %s %d %s", &needs, &caller.purpose, &caller.cluster, &caller.name, &speaks, &callee)
	switch own := self.cluster.Load(); {
	case read == 0:
		err = errors.New("-ERR this port is for rlserver's nodes, not for clients")
	case callee != self.name:
		err = fmt.Errorf("this node is %s, not %s", self.name, callee)
	case needs > LatestProtocol:
		err = fmt.Errorf("this node speaks version %d of the cluster protocol at most", LatestProtocol)
	case speaks < self.needs(caller.purpose):
		err = errOldRelease
	case own != 0 && caller.cluster != 0 && own != caller.cluster:
		err = errOtherCluster
	default:
		_, err = io.WriteString(conn, "OK\r\n")
		return caller, errors.Join(err, conn.SetDeadline(time.Time{}))
	}
	_, _ = io.WriteString(conn, err.Error()+"\r\n")
	return caller, err
}

// readLine reads no further than the line, as the rest may be raft's.
func readLine(r io.Reader) (string, error) {
	var line []byte
	for b := make([]byte, 1); len(line) < maxLineSize; line = append(line, b[0]) {
		if _, err := io.ReadFull(r, b); err != nil {
			return "", err
		} else if b[0] == '\n' {
			break
		}
	}
	return strings.TrimSpace(string(line)), nil
}

// kind is what a frame asks for, or how a call ended.
type kind byte

const (
	kindOK kind = iota
	kindError
	kindForward
	kindRecords
	kindPersist
	kindPropose
	kindRelayed // a proposal that must go no further
	kindStatus
	kindAwait // whose reply is the node's time
	kindPublish
	kindAsk
	kindShared
	kindCopy
	kindPart // of the reply to kindCopy, which goes on
	kindRestore
)

// wire carries calls, one at a time. A frame is four bytes of size, a kind and a body.
type wire struct {
	conn    net.Conn
	reader  *bufio.Reader
	in, out []byte
}

const (
	frameHeaderSize = 5
	// keptBufferSize is the most that a wire holds on to between calls.
	keptBufferSize = 64 << 10
)

func newWire(conn net.Conn) wire { return wire{conn: conn, reader: bufio.NewReader(conn)} }

func (w *wire) write(k kind, body []byte) error {
	if len(body) > math.MaxInt32 {
		return errFrameSize
	}
	w.out = append(binary.LittleEndian.AppendUint32(w.out[:0], uint32(len(body))), byte(k))
	if len(body) <= keptBufferSize {
		w.out, body = append(w.out, body...), nil
	}
	_, err := w.conn.Write(w.out)
	if err == nil && body != nil {
		_, err = w.conn.Write(body)
	}
	return err
}

// read returns a body that lasts until the next read. It takes memory only as the
// bytes arrive.
func (w *wire) read() (k kind, body []byte, err error) {
	header, err := w.reader.Peek(frameHeaderSize)
	if err != nil {
		return 0, nil, err
	}
	size, k := int(binary.LittleEndian.Uint32(header)&math.MaxInt32), kind(header[4])
	_, _ = w.reader.Discard(frameHeaderSize)
	for w.in = w.in[:0]; len(w.in) < size && err == nil; {
		have, more := len(w.in), min(size-len(w.in), max(len(w.in), 4<<20))
		w.in = slices.Grow(w.in, more)[:have+more]
		_, err = io.ReadFull(w.reader, w.in[have:])
	}
	return k, w.in, err
}
