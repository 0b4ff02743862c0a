package script

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/base/usertext"
	"github.com/rlserver/rlserver/internal/redis/lua"
)

const (
	errShebang    resp.Error = "ERR Invalid script shebang"
	errSourceSize resp.Error = "ERR a script is at most 128 KiB"
)

// Script is compiled Lua, which any number of machines can run at once. It is either a
// whole program, or a function of a library.
type Script struct {
	// Name is a function's, or else the SHA-1.
	Name string
	// Only a function has these. Its description may be nil, and its position counts from 1.
	Description *string
	Flags       []string
	library     *Library
	position    int

	sha      digest
	source   []byte
	size     int
	program  *lua.Program
	mayWrite bool
	// longRuns is how many more runs will not be tried as short ones.
	longRuns atomic.Int32
}

// IsFunction tells a library's function from a script.
func (s *Script) IsFunction() bool { return s.library != nil }

// SHA returns the script's SHA-1, in hexadecimal.
func (s *Script) SHA() []byte { return s.sha[:] }

// Library returns nil unless the script is a function.
func (s *Script) Library() *Library { return s.library }

// MayWrite reports whether it lacks the flag no-writes.
func (s *Script) MayWrite() bool { return s.mayWrite }

// Source returns the script as it was sent.
func (s *Script) Source() []byte { return s.source }

// compilingLarge has large scripts take turns, since to compile one takes a hundred times its size.
var compilingLarge sync.Mutex

const largeSourceSize = 8 << 10

func compile(source []byte, sha digest) (*Script, error) {
	if len(source) > maxSourceSize {
		return nil, errSourceSize
	}
	if len(source) > largeSourceSize {
		compilingLarge.Lock()
		defer compilingLarge.Unlock()
	}
	s := &Script{Name: string(sha[:]), sha: sha, source: bytes.Clone(source), size: 2 * len(source), mayWrite: true}
	if bytes.HasPrefix(source, []byte("#!")) {
		end := bytes.IndexByte(source, '\n')
		if end < 0 {
			return nil, errShebang
		}
		if err := s.readShebang(strings.Fields(string(source[:end]))); err != nil {
			return nil, err
		}
		source = source[end:] // with the line break, to keep the numbering
	}
	var err error
	s.program, err = scriptEnvironment().Compile(source)
	if err != nil {
		return nil, resp.Error("ERR Error compiling script (new function): " + err.Error())
	}
	s.size += s.program.Size()
	return s, nil
}

func (s *Script) readShebang(words []string) error {
	if words[0] != "#!lua" {
		return resp.Error("ERR Unexpected engine in script shebang: " + usertext.Escape([]byte(words[0])))
	}
	for _, word := range words[1:] {
		flags, ok := strings.CutPrefix(word, "flags=")
		if !ok {
			return resp.Error("ERR Unknown lua shebang option: " + usertext.Escape([]byte(word)))
		}
		for flag := range strings.SplitSeq(flags, ",") {
			s.mayWrite = s.mayWrite && flag != flagNoWrites
			if flag != "" && !slices.Contains(allFlags, flag) {
				return resp.Error("ERR Unexpected flag in script shebang: " + usertext.Escape([]byte(flag)))
			}
		}
	}
	return nil
}
