//go:build linux

package main

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"
)

const (
	usualConnections = 50
	replyTimeout     = 30 * time.Second
)

// load is many connections driven from one thread by epoll, which leaves the
// generator cheaper than the server and its timing free of Go's scheduler.
type load struct {
	request  request
	epoll    int
	sockets  []int
	lines    []int // received on each socket, of replies not yet counted
	inFlight int
	// numbers, unless nil, are the key numbers that 0, 1, 2 and so on stand for.
	numbers []int
	// mix, unless nil, has the frames to send in place of the request's.
	mix *mix
	// meanwhile, unless nil, is called between the requests that are offered.
	meanwhile func() error

	out, in []byte
	events  []unix.EpollEvent
}

func newLoad(port, connections int, r request) (l *load, err error) {
	l = &load{request: r, lines: make([]int, connections), in: make([]byte, 64<<10), events: make([]unix.EpollEvent, connections)}
	l.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	for i := range connections {
		if err := l.connect(port, i); err != nil {
			l.close()
			return nil, err
		}
	}
	return l, nil
}

func (l *load) connect(port, i int) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	l.sockets = append(l.sockets, socket)
	return errors.Join(
		unix.Connect(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}),
		unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(i)}),
	)
}

func (l *load) close() {
	for _, fd := range append(l.sockets, l.epoll) {
		_ = unix.Close(fd)
	}
}

// send writes count requests to one connection.
func (l *load) send(i, count int, nextKey func() int) error {
	l.out = l.out[:0]
	for range count {
		key := nextKey()
		if l.numbers != nil {
			key = l.numbers[key]
		}
		f := &l.request.frame
		if l.mix != nil {
			f = l.mix.pick(key)
		}
		l.out = f.appendTo(l.out, key)
	}
	l.inFlight += count
	for rest := l.out; len(rest) > 0; {
		n, err := unix.Write(l.sockets[i], rest)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		rest = rest[max(n, 0):]
	}
	return nil
}

// poll reports each connection on which a whole number of groups of replies has
// arrived. It waits for one unless the timeout is 0.
func (l *load) poll(timeout time.Duration, group int, arrived func(i, groups int) error) error {
	ready, err := unix.EpollWait(l.epoll, l.events, int(timeout.Milliseconds()))
	switch {
	case errors.Is(err, unix.EINTR):
		return nil
	case err != nil:
		return err
	case ready == 0 && timeout > 0:
		return errors.New("the server stopped answering")
	}
	for _, event := range l.events[:ready] {
		i := int(event.Fd)
		n, err := unix.Read(l.sockets[i], l.in)
		if n <= 0 {
			return errors.Join(errors.New("the server closed a connection"), err)
		}
		if err := l.request.checkReplies(l.in[:n]); err != nil {
			return err
		}
		l.lines[i] += bytes.Count(l.in[:n], []byte{'\n'})
		if groups := l.lines[i] / (group * l.request.replyLines); groups > 0 {
			l.lines[i] -= groups * group * l.request.replyLines
			l.inFlight -= groups * group
			if err := arrived(i, groups); err != nil {
				return err
			}
		}
	}
	return nil
}

// errorIn returns where an error reply begins, or -1. A negative number is none.
func errorIn(replies []byte) int {
	for from := 0; ; {
		at := bytes.IndexByte(replies[from:], '-')
		from += at + 1
		if at < 0 || from == len(replies) {
			return -1
		}
		if replies[from] > '9' {
			return from - 1
		}
	}
}

// saturate keeps one pipeline in flight on each connection while more says so,
// and returns how many requests were answered.
func (l *load) saturate(pipeline int, nextKey func() int, more func(sent int) bool) (sent int, err error) {
	refill := func(i, _ int) error {
		if !more(sent) {
			return nil
		}
		sent += pipeline
		return l.send(i, pipeline, nextKey)
	}
	for i := 0; i < len(l.sockets) && err == nil; i++ {
		err = refill(i, 0)
	}
	for l.inFlight > 0 && err == nil {
		err = l.poll(replyTimeout, pipeline, refill)
	}
	return sent, err
}

// fill sends one request for each of so many keys, a multiple of 100.
func (l *load) fill(keys int) error {
	key := -1
	_, err := l.saturate(100, func() int { key++; return key }, func(sent int) bool { return sent < keys })
	return err
}

// offer sends requests at a fixed rate whether or not replies keep up, and times
// each from when it was due, so that a pause counts against every request that
// it delays.
func (l *load) offer(rate int, length time.Duration, nextKey func() int) (latencies []time.Duration, err error) {
	total := max(1, int(length.Seconds()*float64(rate)))
	latencies = make([]time.Duration, 0, total)
	due := func(n int) time.Duration { return time.Duration(n) * time.Second / time.Duration(rate) }
	connections := len(l.sockets)
	answered := make([]int, connections) // request n goes to connection n % connections

	start := time.Now()
	record := func(i, replies int) error {
		for range replies {
			latencies = append(latencies, time.Since(start)-due(answered[i]*connections+i))
			answered[i]++
		}
		return nil
	}
	for sent := 0; len(latencies) < total && err == nil; {
		switch elapsed := time.Since(start); {
		case elapsed > length+replyTimeout:
			err = errors.New("the server cannot keep up: lower --rate")
		case sent < total && elapsed >= due(sent):
			err = errors.Join(l.send(sent%connections, 1, nextKey), l.poll(0, 1, record))
			sent++
		case l.meanwhile != nil:
			err = errors.Join(l.poll(0, 1, record), l.meanwhile())
		default:
			err = l.poll(0, 1, record)
		}
	}
	return latencies, err
}

func randomKeys(keys int) func() int { return seededKeys(keys, 1) }

func seededKeys(keys, seed int) func() int {
	random := rand.New(rand.NewPCG(uint64(seed), 2))
	return func() int { return random.IntN(keys) }
}
