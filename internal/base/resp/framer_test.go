package resp

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/redcon"
)

func encode(args ...string) string {
	frame := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		frame = redcon.AppendBulkString(frame, arg)
	}
	return string(frame)
}

func texts(args [][]byte) (words []string) {
	for _, arg := range args {
		words = append(words, string(arg))
	}
	return words
}

// frameAll frames input that arrives so many bytes at a time. If moves is set,
// the buffer is a new one each time, as it may be on a connection.
func frameAll(input string, piece int, moves bool) (commands [][]string, err error) {
	var f Framer
	var buf []byte
	for len(input) > 0 {
		n := min(piece, len(input))
		buf, input = append(buf, input[:n]...), input[n:]
		if moves {
			old := buf
			buf = bytes.Clone(old)
			clear(old)
		}
		for {
			args, size, err := f.Next(nil, buf)
			if err != nil {
				return commands, err
			}
			if size == 0 {
				break
			}
			buf = buf[size:]
			if len(args) > 0 {
				commands = append(commands, texts(args))
			}
		}
	}
	return commands, nil
}

var goodInput = map[string][][]string{
	encode("PING"):                         {{"PING"}},
	encode("ECHO", "") + encode("a\r\nb"):  {{"ECHO", ""}, {"a\r\nb"}},
	"*0\r\n*-1\r\n\r\n\n \t\r\nPING\n":     {{"PING"}},
	"  RL.SWC\tk  10 1m \r\n":              {{"RL.SWC", "k", "10", "1m"}},
	`ECHO "a b\x41\n\"\q" ''` + "\r\n":     {{"ECHO", "a bA\n\"q", ""}},
	`ECHO 'it\'s \n' k"1 2" "\xZZ"` + "\n": {{"ECHO", `it's \n`, "k1 2", "xZZ"}},
	"ECHO HTTP/1.1\r\n":                    {{"ECHO", "HTTP/1.1"}},
	encode("GET", "/", "HTTP/1.1"):         {{"GET", "/", "HTTP/1.1"}},
}

var badInput = map[string]error{
	"*1\r\n$9223372036854775807\r\n": errArgumentLarge,
	"*9223372036854775807\r\n":       errTooMany,
	"*65537":                         errTooMany,
	"*1\r\n$1048577":                 errArgumentLarge,
	"*1\r\n$-2\r\n":                  errArgumentSize,
	"*1\r\n$\r\n":                    errArgumentSize,
	"*1\r\n$00":                      errArgumentSize,
	"*1\r\n$1\n":                     errArgumentSize,
	"*00":                            errArgumentCount,
	"*-2":                            errArgumentCount,
	"*x":                             errArgumentCount,
	"*1\rx":                          errArgumentCount,
	"*1\r\n:1\r\n":                   ProtocolError("expected '$', got ':'"),
	"*1\r\n\x1b":                     ProtocolError(`expected '$', got '\x1b'`),
	"*1\r\n$1\r\nabc":                errTerminator,
	"ECHO \"open\r\n":                errQuotes,
	"ECHO 'a'b\r\n":                  errQuotes,
	"GET / HTTP/1.1\r\n":             ErrHTTP,
	"DEL it's HTTP/1.0\n":            ErrHTTP,
	"PRI * HTTP/2.0\r\n":             ErrHTTP,
	"post /\r\n":                     ErrHTTP,
	"Host: example.com\r\n":          ErrHTTP,
}

func TestGoodInputReadsTheSameHoweverItIsSplit(t *testing.T) {
	for input, want := range goodInput {
		for piece := 1; piece <= len(input); piece++ {
			got, err := frameAll(input, piece, true)
			require.NoError(t, err, "%q", input)
			require.Equal(t, want, got, "%q in pieces of %d", input, piece)
		}
	}
}

func TestBadInputIsRefusedAfterTheCommandsBeforeIt(t *testing.T) {
	for input, want := range badInput {
		for _, piece := range []int{1, 2, 1000} {
			got, err := frameAll(encode("PING")+input, piece, true)
			require.Equal(t, want, err, "%q", input)
			require.Equal(t, [][]string{{"PING"}}, got)
		}
	}
}

// Each input arrives byte by byte, so this also hangs if framing is quadratic.
func TestLimitsAreExact(t *testing.T) {
	mib := strings.Repeat("x", MaxArgumentSize)
	sevenMiB := strings.Repeat(fmt.Sprintf("$%d\r\n%s\r\n", len(mib), mib), 7)
	last := MaxCommandSize - len("*8\r\n") - len(sevenMiB) - len("$1048576\r\n\r\n")

	for _, c := range []struct {
		name, largest, tooLarge string
		err                     error
	}{
		{"arguments", encode(make([]string, MaxArguments)...), "*65537", errTooMany},
		{"argument", encode(mib), "*1\r\n$1048577", errArgumentLarge},
		{"command", fmt.Sprintf("*8\r\n%s$%d\r\n%s\r\n", sevenMiB, last, mib[:last]), fmt.Sprintf("*8\r\n%s$%d\r\n", sevenMiB, last+1), errCommandLarge},
		{"inline", strings.Repeat("x ", MaxInlineSize/2) + "\r\n", mib[:MaxInlineSize+1], errInlineLarge},
	} {
		got, err := frameAll(c.largest, 1, false)
		require.NoError(t, err, c.name)
		assert.Len(t, got, 1, c.name)
		_, err = frameAll(c.tooLarge, 1<<20, false)
		assert.Equal(t, c.err, err, c.name)
	}
}

func TestAnnouncedSizesAllocateNothing(t *testing.T) {
	header := []byte("*65536\r\n$1048576\r\n")
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		var f Framer
		if _, size, err := f.Next(nil, header); size != 0 || err != nil {
			t.Fatal(size, err)
		}
	}))
}

func FuzzFramer(f *testing.F) {
	for input := range goodInput {
		f.Add(input, uint8(0))
	}
	for input := range badInput {
		f.Add(input, uint8(2))
	}
	f.Fuzz(func(t *testing.T, input string, piece uint8) {
		whole, wholeErr := frameAll(input, len(input), false)
		split, splitErr := frameAll(input, int(piece)+1, true)
		require.Equal(t, wholeErr, splitErr)
		require.Equal(t, whole, split)

		// Only a frame that we accept is safe to show to redcon.
		var framer Framer
		if args, size, _ := framer.Next(nil, []byte(input)); len(args) > 0 && input[0] == '*' {
			complete, theirs, _, rest, err := redcon.ReadNextCommand([]byte(input), nil)
			require.NoError(t, err)
			require.True(t, complete)
			require.Equal(t, texts(theirs), texts(args))
			require.Len(t, rest, len(input)-size)
		}
	})
}

func FuzzFramerReadsWhatRedconWrites(f *testing.F) {
	f.Add("RL.TOKEN|k|10|1")
	f.Add("|\r\n|$3")
	f.Fuzz(func(t *testing.T, joined string) {
		args := strings.Split(joined, "|")
		if len(args) > MaxArguments || len(joined) > MaxArgumentSize {
			t.Skip()
		}
		got, err := frameAll(encode(args...), 7, false)
		require.NoError(t, err)
		require.Equal(t, [][]string{args}, got)
	})
}
