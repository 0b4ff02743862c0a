//go:build linux

// Command floor is the least that a limiter server can do, to show how far the
// product is from the limit. It is no product: it trusts its input, never expires
// a key, and takes every command as a token bucket with 16-byte keys.
//
//	floor --port 7000 [--work=false] [--epoll=false]
package main

import (
	"bytes"
	"context"
	"flag"
	"hash/maphash"
	"log"
	"math/bits"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

type record struct {
	key         [16]byte
	time, level uint64
	_           [16]byte // as large as the product's
}

const (
	capacity  = 100 << 32
	perMicro  = 1 << 32 / 1_000_000
	groupSize = 32
)

var (
	work    = flag.Bool("work", true, "decide; if false, only frame and reply")
	seed    = maphash.MakeSeed()
	table   = make([]record, 1<<18)
	stripes [256]struct {
		sync.Mutex
		_ [56]byte
	}
	sink uint64 //nolint:unused // keeps the reads that prefetch a group's records
)

func number(in []byte, at int) (n, next int) {
	for at++; at < len(in) && in[at] != '\r'; at++ {
		n = n*10 + int(in[at]-'0')
	}
	return n, at + 2
}

// stream remembers the bytes around the last command's key.
type stream struct{ head, tail, out []byte }

// frame returns a command's key and size, or 0 if it is not all there.
func (s *stream) frame(in []byte) (key []byte, size int) {
	size = len(s.head) + 16 + len(s.tail)
	if len(s.head) > 0 && len(in) >= size &&
		bytes.HasPrefix(in, s.head) && bytes.Equal(in[size-len(s.tail):size], s.tail) {
		return in[len(s.head):][:16], size
	}
	count, at := number(in, 0)
	keyAt := 0
	for i := range count {
		length, start := number(in, at)
		at = start + length + 2
		if at > len(in) {
			return nil, 0
		}
		if i == 1 {
			keyAt = start
		}
	}
	if count == 0 || at > len(in) {
		return nil, 0
	}
	s.head, s.tail = bytes.Clone(in[:keyAt]), bytes.Clone(in[keyAt+16:at])
	return in[keyAt:][:16], at
}

func (s *stream) serve(in []byte) (used int) {
	s.out = s.out[:0]
	now := uint64(time.Now().UnixMicro())
	var keys [groupSize][]byte
	var hashes [groupSize]uint64
	for {
		n := 0
		for ; n < groupSize; n++ {
			key, size := s.frame(in[used:])
			if size == 0 {
				break
			}
			keys[n], used = key, used+size
		}
		if n == 0 {
			return used
		}
		if !*work {
			for range n {
				s.out = append(s.out, "*5\r\n:1\r\n:100\r\n:99\r\n:0\r\n:1000\r\n"...)
			}
			continue
		}
		for i := range n {
			hashes[i] = maphash.Bytes(seed, keys[i])
		}
		for i := range n {
			sink += table[hashes[i]%(1<<18)].time
		}
		for i := range n {
			s.decide((*[16]byte)(keys[i]), hashes[i], now)
		}
	}
}

func (s *stream) decide(key *[16]byte, hash, now uint64) {
	lock := &stripes[hash>>56]
	lock.Lock()
	r := &table[hash%(1<<18)]
	for ; r.time != 0 && r.key != *key; r = &table[hash%(1<<18)] {
		hash++
	}
	high, drained := bits.Mul64(now-r.time, perMicro)
	level, allowed := r.level-min(r.level, drained|-min(high, 1)), 0
	if level+1<<32 <= capacity {
		level, allowed = level+1<<32, 1
		r.key, r.time, r.level = *key, now, level
	}
	lock.Unlock()
	s.out = append(s.out, "*5\r\n:"...)
	s.out = append(append(s.out, byte('0'+allowed)), "\r\n:100\r\n:"...)
	s.out = append(strconv.AppendUint(s.out, (capacity-level)>>32, 10), "\r\n:0\r\n:"...)
	s.out = append(strconv.AppendUint(s.out, level/perMicro/1000, 10), "\r\n"...)
}

func main() {
	flag.String("bind", "", "ignored: it is always loopback")
	port, epoll := flag.String("port", "7000", "port"), flag.Bool("epoll", true, "one event loop, not a goroutine each")
	flag.Parse()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:"+*port)
	if err != nil {
		log.Fatal(err)
	}
	poller, _ := syscall.EpollCreate1(0)
	go loop(poller)
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		if !*epoll {
			go serveConn(conn)
			continue
		}
		raw, _ := conn.(*net.TCPConn).SyscallConn()
		_ = raw.Control(func(original uintptr) {
			fd, _ := syscall.Dup(int(original))
			_ = syscall.EpollCtl(poller, syscall.EPOLL_CTL_ADD, fd, &syscall.EpollEvent{Events: syscall.EPOLLIN, Fd: int32(fd)})
		})
		_ = conn.Close()
	}
}

func serveConn(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var s stream
	for in := make([]byte, 16<<10); ; {
		n, err := conn.Read(in)
		if err != nil {
			return
		}
		s.serve(in[:n])
		_, _ = conn.Write(s.out)
	}
}

func loop(poller int) {
	var s stream
	events, in := make([]syscall.EpollEvent, 256), make([]byte, 16<<10)
	for {
		ready, _ := syscall.EpollWait(poller, events, -1)
		for _, event := range events[:max(ready, 0)] {
			fd := uintptr(event.Fd)
			n, _, errno := syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(&in[0])), uintptr(len(in)))
			if n == 0 || errno != 0 {
				_ = syscall.Close(int(fd))
			} else if s.serve(in[:n]) > 0 {
				_, _, _ = syscall.RawSyscall(syscall.SYS_WRITE, fd, uintptr(unsafe.Pointer(&s.out[0])), uintptr(len(s.out)))
			}
		}
	}
}
