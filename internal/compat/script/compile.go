package script

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/internal/usertext"
)

const (
	errShebang    resp.Error = "ERR Invalid script shebang"
	errSourceSize resp.Error = "ERR a script is at most 128 KiB"
)

// Script is compiled Lua, which any number of machines can run at once.
type Script struct {
	sha      digest
	source   []byte
	size     int
	proto    *lua.FunctionProto
	mayWrite bool
}

// SHA returns the script's SHA-1, in hexadecimal.
func (s *Script) SHA() []byte { return s.sha[:] }

// Source returns the script as it was sent.
func (s *Script) Source() []byte { return s.source }

func compile(source []byte, sha digest) (*Script, error) {
	if len(source) > maxSourceSize {
		return nil, errSourceSize
	}
	s := &Script{sha: sha, source: bytes.Clone(source), size: len(source), mayWrite: true}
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
	s.proto, err = compileChunk(source)
	if err != nil {
		return nil, resp.Error("ERR Error compiling script (new function): " + describeSyntaxError(err, source))
	}
	s.size += trim(s.proto)
	return s, nil
}

// trim drops the spare room that the compiler leaves in a function and those
// inside it, and returns about how many bytes they then take.
func trim(p *lua.FunctionProto) int {
	p.Code, p.DbgSourcePositions, p.Constants = slices.Clone(p.Code), slices.Clone(p.DbgSourcePositions), slices.Clone(p.Constants)
	p.FunctionPrototypes = slices.Clone(p.FunctionPrototypes)
	p.DbgLocals, p.DbgCalls, p.DbgUpvalues = nil, nil, nil // only for tracebacks and the debug library
	size := 1024 + 12*len(p.Code)
	for _, constant := range p.Constants {
		size += 64 + len(constant.String())
	}
	for _, inner := range p.FunctionPrototypes {
		size += trim(inner)
	}
	return size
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
			switch flag {
			case "no-writes":
				s.mayWrite = false
			case "", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys":
			default:
				return resp.Error("ERR Unexpected flag in script shebang: " + usertext.Escape([]byte(flag)))
			}
		}
	}
	return nil
}

func compileChunk(source []byte) (proto *lua.FunctionProto, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	chunk, err := parse.Parse(bytes.NewReader(source), chunkName)
	if err != nil {
		return nil, err
	}
	localFunctions, words := survey(source)
	if words > maxWords {
		return nil, errors.New("a script has at most 5000 different names and literals")
	}
	r := rewriter{localFunctions: localFunctions, locals: map[string]int{}}
	r.block(chunk)
	if r.err != nil {
		return nil, r.err
	}
	proto, err = lua.Compile(chunk, chunkName)
	if err == nil {
		// Or every run would build an "arg" table that nothing can refer to.
		proto.IsVarArg &^= lua.VarArgNeedsArg
	}
	return proto, err
}

// declaration is a name, and the line on which it is declared.
type declaration struct {
	name string
	line int
}

// survey counts the distinct words in a source, and finds each "local function f".
// The syntax tree does not tell that from "local f = function", inside which f is
// not yet in scope.
func survey(source []byte) (localFunctions map[declaration]bool, words int) {
	found, seen := map[declaration]bool{}, map[string]bool{}
	scanner := parse.NewScanner(bytes.NewReader(source), chunkName)
	var types [2]int // of the last two tokens
	for line := 0; ; {
		token, err := scanner.Scan(new(parse.Lexer))
		if err != nil || token.Type < 0 {
			return found, len(seen)
		}
		seen[token.Str] = true
		if token.Type == parse.TLocal {
			line = token.Pos.Line
		} else if types == [2]int{parse.TLocal, parse.TFunction} {
			found[declaration{token.Str, line}] = true
		}
		types = [2]int{types[1], token.Type}
	}
}

func describeSyntaxError(err error, source []byte) string {
	syntax, ok := errors.AsType[*parse.Error](err)
	if !ok {
		return chunkName + ": " + err.Error()
	}
	line, near := syntax.Pos.Line, syntax.Token
	if line == parse.EOF {
		line, near = 1+bytes.Count(source, []byte{'\n'}), "<eof>"
	}
	return fmt.Sprintf("%s:%d: %s near %s", chunkName, line, syntax.Message, usertext.Quote([]byte(near)))
}
