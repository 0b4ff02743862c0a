//go:build interop

package interop

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClientsConnectOnTheirDefaultSettings(t *testing.T) {
	for name, command := range map[string]string{
		"ioredis 5":    "node testdata/connect.js ioredis5 PORT",
		"ioredis 6":    "node testdata/connect.js ioredis PORT",
		"node-redis 4": "node testdata/connect.js redis4 PORT",
		"node-redis 6": "node testdata/connect.js redis PORT",
		"Valkey GLIDE": "node testdata/connect.js @valkey/valkey-glide PORT",
		"redis-py":     "python testdata/connect.py PORT",
		"redis-rb":     "ruby testdata/connect.rb PORT",
		"phpredis":     "php testdata/connect.php PORT",
		"redis-cli":    "redis-cli --csv -p PORT RL.TOKEN k 10 1",
		"redis-cli -3": "redis-cli --csv -3 -p PORT RL.TOKEN k 10 1",
	} {
		t.Run(name, func(t *testing.T) {
			words := strings.Fields(strings.ReplaceAll(command, "PORT", startLackingNothing(t)))
			assert.Equal(t, "1,10,9,0,1000", run(t, words[0], words[1:]...))
		})
	}
}

func TestRedisBenchmarkRunsWithoutAWarning(t *testing.T) {
	output := run(t, "sh", "-c", "redis-benchmark -q -n 1000 -r 100 -p "+startServer(t)+" RL.TOKEN k:__rand_int__ 10 1 2>&1")
	assert.Contains(t, output, "requests per second")
	assert.NotContains(t, output, "WARNING")
}

// snippetCallers call each snippet of clients.md once, and print the status and the RateLimit-Limit header.
var snippetCallers = []struct{ name, file, runner, code string }{
	{"go", "main.go", "go run", `
type response struct {
	http.ResponseWriter
	header http.Header
	status int
}

func (w *response) Header() http.Header    { return w.header }
func (w *response) WriteHeader(status int) { w.status = status }

func main() {
	w := &response{header: http.Header{}, status: 200}
	if allow(w, new(http.Request), "42") != (w.status == 200) || w.status == 500 {
		log.Fatal(w.status)
	}
	log.New(os.Stdout, "", 0).Println(w.status, w.header.Get("RateLimit-Limit"))
}`},
	{"python", "main.py", "python", `
status, headers = check_login("42")
print(status, headers.get("RateLimit-Limit", ""))`},
	{"js", "main.cjs", "node", `
const res = new (require("node:http").ServerResponse)({});
allow(res, "42")
  .then((allowed) => console.log("%d %s", allowed ? 200 : res.statusCode, res.getHeader("RateLimit-Limit") ?? ""))
  .finally(() => limiter.disconnect());`},
	{"ruby", "main.rb", "ruby", `
status, headers = check("42")
puts "#{status} #{headers["RateLimit-Limit"]}"`},
	{"java", "Limiter.java", "java", `
  public static void main(String[] args) {
    var headers = new java.util.HashMap<String, String>();
    int status = new Limiter().checkLogin("42", headers::put);
    System.out.println(status + " " + headers.getOrDefault("RateLimit-Limit", ""));
  }
}`},
}

func TestTheSnippetsInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../../docs/clients.md")
	require.NoError(t, err)
	for _, language := range snippetCallers {
		t.Run(language.name, func(t *testing.T) {
			t.Parallel()
			match := regexp.MustCompile("(?s)```" + language.name + "\n(.*?)```").FindSubmatch(page)
			require.NotNil(t, match)
			// Longer timeouts, for a busy test machine.
			snippet := strings.NewReplacer("250", "2000", "0.25", "2.0").Replace(string(match[1]))
			switch language.name {
			case "go":
				snippet = strings.Replace(snippet, `"log"`, `"log"; "os"`, 1)
			case "java":
				snippet = strings.TrimSuffix(snippet, "}\n") // main goes inside the class
			}
			snippet += language.code
			runnerFor := func(port string) []string {
				file := filepath.Join(t.TempDir(), language.file)
				require.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(snippet, "6379", port)), 0o600))
				return append(strings.Fields(language.runner), file)
			}
			answer := func(port string) string {
				runner := runnerFor(port)
				return run(t, runner[0], runner[1:]...)
			}
			limit, fallback := "20", "200"
			if strings.Contains(snippet, "Fail closed") { // as those that check a login do
				limit, fallback = "5", "429"
			}

			runner := runnerFor(startServer(t))
			output, err := exec.CommandContext(t.Context(), runner[0], runner[1:]...).CombinedOutput()
			require.Error(t, err, "a mistake is no outage")
			assert.Contains(t, string(output), "unknown policy")

			port := startWithPolicies(t, "../../../examples/policies.yaml")
			assert.Equal(t, "200 "+limit, answer(port), "a first call")
			lossy, resends := startLossyProxy(t, port), language.name != "java"
			lossy.dropNextReply()
			assert.Equal(t, resends, answer(lossy.port) == "200 "+limit, "a call whose reply is dropped")
			assert.Equal(t, resends, lossy.calls.Load() == 2, "it is sent again")
			assert.Regexp(t, `decisions_allowed:2\b`, run(t, "redis-cli", "-p", port, "INFO"), "and charged once, as the first call was")

			run(t, "redis-cli", "-p", port, "RL.CHECK", "42", "api", "1e9", "FORCE")
			run(t, "redis-cli", "-p", port, "RL.CHECK", "42", "login", "1e9", "FORCE")
			assert.Regexp(t, `^429 \d+$`, answer(port), "a call over the limit")

			frozen, port := listen(t) // it never accepts, and so never answers
			assert.Equal(t, fallback, answer(port), "a frozen server")
			require.NoError(t, frozen.Close())
			assert.Equal(t, fallback, answer(port), "no server")
		})
	}
}

func TestTheShellRecipeIsPaced(t *testing.T) {
	page, err := os.ReadFile("../../../docs/recipes.md")
	require.NoError(t, err)
	loop := regexp.MustCompile("(?s)```sh\n(for .*?)```").FindSubmatch(page)
	require.NotNil(t, loop)

	start := time.Now()
	output := run(t, "sh", "-c", strings.ReplaceAll(string(loop[1]), "redis-cli", "redis-cli -p "+startServer(t)))
	assert.Equal(t, 6, strings.Count(output, "call"))
	assert.GreaterOrEqual(t, time.Since(start), 5*200*time.Millisecond)
}
