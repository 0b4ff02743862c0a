package keycopy

// kinds are the types that can be copied.
var kinds = map[string]struct {
	size, add       string // commands
	wordsPerElement int
}{
	"string": {"strlen", "set", 1},
	"hash":   {"hlen", "hset", 2},
	"list":   {"llen", "rpush", 1},
	"set":    {"scard", "sadd", 1},
	"zset":   {"zcard", "zadd", 2},
}

type state uint8

const (
	underWay state = iota
	copied
	same        // the destination has it already
	kept        // the destination has something else by its name
	gone        // it is absent, or has expired
	deleted     // an earlier copy wrote it, and the destination has lost it before its time
	unconfirmed // the copy stopped before it learnt whether the key was published
	failed
)

// plan is what to do with a key, given what the destination has by its name.
type plan uint8

const (
	create    plan = iota // there is nothing
	compare               // it is not ours to replace
	refresh               // it is as an earlier copy left it
	overwrite             // whatever it is
)

// key is one that is being read, at either end, and perhaps copied. Its times are
// Unix ms on the destination's clock, or 0 for never.
type key struct {
	name, kind string
	size       int64
	state      state
	reason     string // why it failed
	// from is where it is read, and to where it belongs in the destination. They are the same for a key that is there.
	from, to *node
	// isWatched has a WATCH sent before its first page is read.
	isWatched bool

	// page has the words of some elements, and cursor is where the next page begins.
	page        []string
	cursor      uint64
	isRead      bool // to its last page
	expires     int64
	fieldExpiry map[string]int64 // of the page's fields that have one
	fingerprint fingerprint

	plan     plan
	existing *key
	// staged is the name under which it is built up, while that may exist. adds counts the commands that have done so.
	staged string
	adds   int
	// isUnconfirmed says that the commands to publish it may have been sent.
	isUnconfirmed bool
}

func (k *key) isUnderWay() bool { return k.state == underWay }

func (k *key) isBeingRead() bool { return k.isUnderWay() && !k.isRead }

func (k *key) isWhole() bool { return k.isUnderWay() && k.isRead }

func (k *key) fail(reason string) { k.state, k.reason = failed, reason }
