package access

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
)

// secretHash is the SHA-256 of "secret".
const secretHash = "sha256:2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b"

var home = netip.MustParseAddr("2001:db8::1")

func load(t *testing.T, text, password string) (*Users, error) {
	path := filepath.Join(t.TempDir(), "users.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path, password)
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	text := "api:\n  password: " + secretHash + "\n  role: write\n  prefixes: [\"a:\"]\n"
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(text)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for _, saved := range []string{
		text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), wide, "---\n" + text + "---\n",
		strings.NewReplacer("write", "Write", "2bb", "2BB", `["a:"]`, `"a:"`).Replace(text),
	} {
		users, err := load(t, saved, "")
		require.NoError(t, err, saved)
		user, err := users.Login(t.Context(), home, []byte("api"), []byte("secret"))
		require.NoError(t, err)
		assert.Equal(t, []string{"a:"}, user.Prefixes)
		assert.Equal(t, Read|Check|Write, user.Permissions)
	}
}

func TestANullPrefixOpensNoOtherKey(t *testing.T) {
	user := "null:\n  password: " + secretHash + "\n  role: write\n  prefixes: "
	users, err := load(t, user+"[null, ~]", "")
	require.NoError(t, err)
	assert.Equal(t, []string{"null", "~"}, users.byName["null"].Prefixes)
	_, err = load(t, user+"null", "")
	assert.ErrorContains(t, err, "prefixes is empty")
}

func TestAMistakeNamesItsLineAndNoPassword(t *testing.T) {
	ok := "\n  password: " + secretHash
	for text, want := range map[string]string{
		"":                                      ":1: there are no users",
		"a:\n  role: read\n  password: hunter2": ":3: password must be a hash",
		"a:\n  password: *hunter2":              "in quotes",
		"a: hunter2":                            `:1: the user "a" must be written as`,
		"a:\n  role: read":                      `:1: the user "a" has no password`,
		"a:" + ok:                               "has no role",
		"a:" + ok + "\n  role: root":            `:3: unknown role "root"`,
		"a:" + ok + "\n  prefix: x":             `:3: unknown field "prefix"`,
		"a:" + ok + "\n  role: read\n  prefixes: []":      ":4: prefixes is empty",
		"a:" + ok + "\n  role: read\n  prefixes: ['x*']":  ":4: a prefix is not a pattern",
		"a:" + ok + "\n  role: read\n  prefixes:\n  - x:": ":5: in prefixes, put a value that ends in a colon",
		"a:" + ok + "\n  role: admin\n  prefixes: x":      "cannot be an admin and have prefixes",
		"a:\na:":      `:2: "a" appears twice`,
		"a b:":        "no space or colon",
		"default:":    "already has a password",
		"a:\n\trole:": "indent with spaces",
	} {
		_, err := load(t, text, "x")
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestBcryptTakesOnlyTheExactPassword(t *testing.T) {
	long := strings.Repeat("x", maxBcryptSize)
	for right, alike := range map[string]string{"pw": "pw\x00pw", long: long + "y"} {
		hash, err := bcrypt.GenerateFromPassword([]byte(right), bcrypt.MinCost)
		require.NoError(t, err)
		p, err := parseHash(string(hash))
		require.NoError(t, err)
		for _, guess := range []string{alike, "", right, alike, right} {
			isRight, err := p.matches(t.Context(), []byte(guess))
			require.NoError(t, err)
			assert.Equal(t, guess == right, isRight, guess)
		}
	}
}

func TestGuessingIsSlowHoweverManyConnectionsTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users, err := Load("", "secret")
		require.NoError(t, err)
		login := func(from netip.Addr, password string) error {
			_, err := users.Login(t.Context(), from, []byte(DefaultName), []byte(password))
			return err
		}
		var guessers sync.WaitGroup
		outcomes := make(chan error, 1000)
		for i := range cap(outcomes) {
			guessers.Go(func() { outcomes <- login(netip.MustParseAddr(fmt.Sprintf("2001:db8::%x", i)), fmt.Sprint(i)) })
		}
		guessers.Wait()
		close(outcomes)
		answered := 0
		for err := range outcomes {
			if errors.Is(err, ErrWrongPassword) {
				answered++
			}
		}
		assert.InDelta(t, guessBurst+int(maxQueueTime/guessInterval), answered, 2)

		started := time.Now()
		assert.NoError(t, login(home, "secret"))
		assert.LessOrEqual(t, time.Since(started), guessInterval)
	})
}

func TestTheFirstWrongGuessesAreRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users, err := Load("", "secret")
		require.NoError(t, err)
		started := time.Now()
		for i := range 10 * guessBurst {
			_, err := users.Login(t.Context(), home, []byte(DefaultName), fmt.Append(nil, i/10))
			require.ErrorIs(t, err, ErrWrongPassword)
		}
		assert.Zero(t, time.Since(started))
	})
}

func TestAPoolWithAnOldPasswordIsCheckedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const checkTime = time.Second
		check := func() (bool, error) {
			time.Sleep(checkTime)
			return false, nil
		}
		throttle, began := newThrottle(), time.Now()
		var pool sync.WaitGroup
		for range 20 {
			pool.Go(func() { assert.ErrorIs(t, throttle.try(t.Context(), home, []byte("old"), check), ErrWrongPassword) })
		}
		pool.Wait()
		assert.Equal(t, checkTime, time.Since(began))
	})
}

func TestAClientWithAnOldPasswordHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users, err := Load("", "secret")
		require.NoError(t, err)
		try := func() {
			_, err := users.Login(t.Context(), home, []byte(DefaultName), []byte("old"))
			assert.ErrorIs(t, err, ErrWrongPassword)
		}
		try()
		var pool sync.WaitGroup
		for range 1000 {
			pool.Go(try)
		}
		synctest.Wait()
		started := time.Now()
		_, err = users.Login(t.Context(), home, []byte(DefaultName), []byte("secret"))
		assert.NoError(t, err)
		assert.Zero(t, time.Since(started))
		pool.Wait()
	})
}
