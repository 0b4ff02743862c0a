//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

// operator is a reader of the pages whose blocks start a server and then call it, one line at a time. It has
// the files that they name, and types its password when asked. Its servers listen only on loopback.
type operator struct {
	*reader
	password string
}

func newOperator(t *testing.T, page string) operator {
	o := operator{newReader(t, page, filepath.Dir(binary)), "a-password"}
	for _, port := range []string{"8081", "6381", "6382", "6383", "7381", "7382", "7383"} {
		o.ports[port] = reservePort(t)
	}
	require.NoError(t, os.CopyFS(filepath.Join(o.dir, "examples/envoy"), os.DirFS("../../../examples/envoy")))
	o.write("password", o.password)
	o.write("policies.yaml", readPage(t, "../examples/policies.yaml"))
	return o
}

func (o operator) write(name, text string) {
	require.NoError(o, os.WriteFile(filepath.Join(o.dir, name), []byte(text), 0o700))
}

// lines returns the commands in the page's "sh" blocks.
func (o operator) lines() (lines []string) {
	here := strings.NewReplacer("\\\n", "", "/var/lib/rlserver", "state", "/etc/rlserver/", "", "0.0.0.0", "127.0.0.1")
	for _, block := range regexp.MustCompile("(?ms)^```sh\n(.*?)\n^```").FindAllStringSubmatch(o.unread, -1) {
		lines = append(lines, strings.Split(here.Replace(block[1]), "\n")...)
	}
	require.NotEmpty(o, lines)
	return lines
}

func (o operator) command(line string) *exec.Cmd {
	// With -e, redis-cli fails on an error in the reply.
	cmd := exec.CommandContext(o.Context(), "bash", "-ec", o.adapt(`redis-cli() { command redis-cli -e --no-raw -p 6379 "$@"; }; `+line))
	cmd.Dir, cmd.Env = o.dir, append(os.Environ(), "PATH="+o.bin+":"+os.Getenv("PATH"), "RLSERVER_PORT="+o.ports["6379"])
	cmd.Stdin = strings.NewReader(o.password + "\n")
	return cmd
}

func (o operator) enter(line string) string {
	if strings.HasPrefix(line, "rlserver --") {
		port := "6379"
		if strings.Contains(line, "--port 6380") {
			port = "6380"
		}
		o.leaveRunning(o.command("exec "+line), port)
		return ""
	}
	printed, err := o.command(line).CombinedOutput()
	require.NoError(o, err, "%s\n%s", line, printed)
	return string(printed)
}

func (o operator) enterAll() (printed string) {
	for _, line := range o.lines() {
		printed += o.enter(line)
	}
	return printed
}

func TestClosingAMonthBillsEachPeriodOnce(t *testing.T) {
	o := newOperator(t, "recipes.md")
	blocks := regexp.MustCompile("(?ms)^```sh\n(.*?)^```").FindAllStringSubmatch(o.unread, 2)
	export, record := blocks[0][1], blocks[1][1]
	o.enter("rlserver --dir data --policies examples/llm/policies.yaml")

	// A billing day about two weeks away keeps the test clear of a period's end.
	now := time.Now().UTC()
	cycle := (now.Day()+13)%28 + 1
	use := func(customer string, tokens int, at time.Time) {
		o.enter(fmt.Sprintf("redis-cli RL.ASSIGN %s llm CYCLE %d", customer, cycle))
		o.enter(fmt.Sprintf("redis-cli RL.CHECK %s llm UNIT tokens %d PER key k ID r%[2]d AT %d", customer, tokens, at.UnixMilli()))
	}
	due := func() string { return o.enter(export + "cat due.jsonl") }
	lastMonth := now.AddDate(0, 0, -30)

	use("acme", 500, lastMonth)
	use("acme", 7, now)
	assert.Regexp(t, `^{"subject":"acme",.*"used":500,.*}\n$`, due())
	assert.Contains(t, due(), "acme", "it is due until it is recorded")
	o.enter(record)
	assert.Empty(t, due())
	use("globex", 90, lastMonth)
	assert.Regexp(t, `^{"subject":"globex",.*"used":90,.*}\n$`, due())

	o.pressCtrlC("6379")
	require.Error(t, o.command(export).Run())
	assert.NoFileExists(t, filepath.Join(o.dir, "due.jsonl"), "a failed export leaves nothing to bill")
}

func TestTheShellCommandsForOperators(t *testing.T) {
	for page, want := range map[string]string{
		"server.md": "", "operations.md": "", "dashboard.md": "", "policies.md": "The policies are valid.", "plans.md": "", "billing.md": "subject,start,end,used,limit", "envoy.md": `"overallCode":"OK"`,
	} {
		t.Run(page, func(t *testing.T) {
			assert.Contains(t, strings.ReplaceAll(newOperator(t, page).enterAll(), `": "`, `":"`), want)
		})
	}
	t.Run("README.md", func(t *testing.T) {
		o := newOperator(t, "../README.md")
		o.enter("rlserver --policies policies.yaml")
		example := regexp.MustCompile("(?s)```console\n\\$ ([^\n]*)\n(.*?)```").FindStringSubmatch(o.unread)
		assert.Equal(t, regexp.MustCompile(`  +[a-z].*`).ReplaceAllString(example[2], ""), o.enter(example[1]))
	})
	t.Run("backup.md", func(t *testing.T) {
		o := newOperator(t, "backup.md")
		for _, line := range []string{"rlserver --dir data", "rlserver --port 6380", "redis-cli SET k v"} {
			o.enter(line)
		}
		assert.Contains(t, o.enterAll(), "The target now holds 1 key.")
	})
	t.Run("security.md", func(t *testing.T) {
		o := newOperator(t, "security.md")
		users := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(o.unread)[1]
		o.write("users.yaml", regexp.MustCompile(`\$2a\S+`).ReplaceAllLiteralString(users, o.enter("rlserver hash-password")))
		tlstest.NewAuthority(t).Write(tlstest.Files{Cert: filepath.Join(o.dir, "server.pem"), Key: filepath.Join(o.dir, "server.key"), CA: filepath.Join(o.dir, "ca.pem")})
		assert.Regexp(t, `(?s)\(integer\) 9.*\(integer\) 9.*PONG`, o.enterAll())
	})
	t.Run("cluster.md", func(t *testing.T) {
		o := newOperator(t, "cluster.md")
		nth := func(ports string) string { return "$(echo " + ports + " | cut -d, -f$n)" }
		o.write("examples/cluster.sh", o.adapt(strings.NewReplacer("638$n", nth("6381,6382,6383"), "738$n", nth("7381,7382,7383")).Replace(readPage(t, "../examples/cluster.sh"))))
		lines := o.lines() // the tutorial's test installs, and the last line needs three machines
		o.leaveRunning(o.command("exec "+lines[1]), "6382")
		require.Eventually(t, func() bool { return o.command(lines[3]).Run() == nil }, time.Minute, 100*time.Millisecond)
		assert.Contains(t, o.enter(lines[2]), "(integer) 9")
	})
}
