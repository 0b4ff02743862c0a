package server

import (
	"context"
	"crypto/sha1"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/clock"
	"github.com/rlserver/rlserver/internal/cluster"
	"github.com/rlserver/rlserver/internal/testing/resptest"
	"github.com/rlserver/rlserver/internal/testing/tlstest"
)

// The failures of real processes are tested in internal/testing/interop.

type testCluster []*testServer

func realTime(s *Server) { s.clock = clock.NewSystem() }

// startCluster has a long lease, so that a busy test machine causes no failover.
func startCluster(t *testing.T, size int, configure func(node int, c *Config), adjust ...func(*Server)) (nodes testCluster) {
	var configs []*ClusterConfig
	var peers []string
	for range size {
		l := listen(t)
		configs, peers = append(configs, &ClusterConfig{Listener: l, Lease: 6 * time.Second}), append(peers, l.Addr().String())
	}
	for i, config := range configs {
		config.Peers = peers
		nodes = append(nodes, startWith(t, func(c *Config) {
			c.Dir, c.Cluster = t.TempDir(), config
			configure(i, c)
		}, append([]func(*Server){realTime, unhurried}, adjust...)...))
	}
	t.Cleanup(func() {
		for _, node := range nodes {
			node.beginShutdown()
		}
	})
	nodes.settle()
	return nodes
}

func (nodes testCluster) settle() {
	for _, node := range nodes {
		node.await("the cluster to settle", func() bool {
			s := node.cluster.State()
			primaries, _ := s.Holdings(node.cluster.Addr)
			return node.readiness() == nil && s.IsSettled() && primaries <= cluster.Partitions/len(nodes)+1 && primaries > 0
		})
	}
}

// tagOn returns a {tag} whose keys the node owns.
func tagOn(node *testServer) string {
	for i := 0; ; i++ {
		if tag := fmt.Sprintf("{%d}", i); node.cluster.Routes()[cluster.PartitionOf([]byte(tag))].IsLocal {
			return tag
		}
	}
}

func TestACluster(t *testing.T) {
	secret := writeFile(t, "a secret\n")
	nodes := startCluster(t, 3, func(node int, c *Config) {
		withUsers(t)(c)
		c.Cluster.SecretFile, c.Cluster.Redirect = secret, node == 2
		if node == 1 {
			c.PoliciesFile = writeFile(t, "p: {limits: {l: log 2 1h}}")
		}
	})
	here, owner, redirecting := nodes[0], nodes[1], nodes[2]
	far, near := tagOn(owner), tagOn(here)
	play := func(client *resptest.Client, script string) {
		t.Helper()
		here.playOn(client, strings.NewReplacer("{far}", far, "{near}", near).Replace(script))
	}

	t.Run("any node answers, in order", func(t *testing.T) {
		client := here.dialAs("write")
		var pipeline strings.Builder
		for i := range 500 {
			fmt.Fprintf(&pipeline, "INCR n%d\r\nECHO %d\r\nRL.FIXED f%d 99 1d FROMFIRST\r\n", i%10, i, i%10)
		}
		client.Send(pipeline.String())
		for i := range 500 {
			require.Equal(t, fmt.Sprint(i/10+1, i, 98-i/10), client.Receive().Text+" "+client.Receive().Text+" "+client.Receive().Items[2].Text)
		}
		keys := 0
		for _, node := range nodes {
			keys += len(node.dialAs("read").Call("KEYS", "*").Items)
		}
		assert.Equal(t, 20, keys, "each is listed by its owner alone")

		client.Call("SET", far+"large", strings.Repeat("x", 600_000))
		client.Send(strings.Repeat("GET "+far+"large\r\n", 5))
		for range 5 {
			assert.Len(t, client.Receive().Text, 600_000)
		}
		client.Do("HELLO 3")
		assert.EqualValues(t, '%', client.Call("RL.INFO", "f1").Type)
		assert.EqualValues(t, '_', client.Call("GET", far+"absent").Type)
	})

	t.Run("slots", func(*testing.T) {
		play(here.dialAs("write"), `
			RL.ALL {far}a LOG 1 1h AND {far}b LOG 2 1h -> 1 1 0 0 3600000 1
			RL.ALL {far}a LOG 1 1h AND {near}b LOG 2 1h -> CROSSSLOT {tag}
			DEL {far}a {near}a -> CROSSSLOT
			EVAL return(redis.call('get','{near}a')) 1 {far}a -> CROSSSLOT
			EVAL return(redis.call('incr','{far}undeclared')) 0 -> 1
			GET {far}undeclared -> 1
			SELECT 1 -> ERR not allowed in cluster mode
			CLUSTER KEYSLOT foo -> 12182`)
		assert.Regexp(t, `^MOVED \d+ `+owner.addr+`$`, redirecting.dialAs("read").Do("GET "+far))
	})

	t.Run("transactions", func(*testing.T) {
		client, other := here.dialAs("write"), owner.dialAs("write")
		for _, tag := range []string{"{far}", "{near}"} {
			with := strings.NewReplacer("{t}", tag).Replace
			play(client, with("WATCH {t}w -> OK\nGET {t}w -> (nil)\nMULTI -> OK\nINCR {t}w -> QUEUED\nPING -> QUEUED\nEXEC -> 1 PONG\nWATCH {t}w -> OK"))
			play(other, with("INCR {t}w -> 2"))
			play(client, with("MULTI -> OK\nINCR {t}w -> QUEUED\nEXEC -> (nil)\nWATCH {t}w -> OK\nUNWATCH -> OK"))
			play(other, with("INCR {t}w -> 3"))
			play(client, with("MULTI -> OK\nINCR {t}w -> QUEUED\nEXEC -> 4"))
		}
		play(client, "MULTI -> OK\nINCR {far}w -> QUEUED\nINCR {near}w -> QUEUED\nEXEC -> CROSSSLOT\nGET {far}w -> 4")
	})

	t.Run("permissions go along", func(*testing.T) {
		play(here.dialAs("read"), "RL.TOKEN {far}k 1 1 -> NOPERM\nRL.TOKEN {far}k 1 1 PEEK -> 1 1 1 0 0\nDEL {far}k -> NOPERM")
		play(here.dialAs("tenant"), `
			RL.TOKEN {far}k 1 1 -> NOPERM
			EVAL return(redis.call('get','{far}w')) 1 t:{far} -> NOPERM
			INCR t:{far} -> 1`)
		play(here.dial(), "GET {far}w -> NOAUTH")
	})

	t.Run("a block is held by the node that was asked", func(t *testing.T) {
		client, began := here.dialAs("write"), time.Now()
		client.Send(strings.Repeat("RL.LEAKY "+far+"paced 9 10 MAXWAIT 1m BLOCK\r\n", 3))
		for range 3 {
			assert.Regexp(t, `^1 9 \d 0 `, client.Receive().String())
		}
		assert.GreaterOrEqual(t, time.Since(began), 200*time.Millisecond)
	})

	t.Run("scripts, policies and messages reach every node", func(t *testing.T) {
		client := here.dialAs("admin")
		sha := client.Call("SCRIPT", "LOAD", "return 7").Text
		play(owner.dialAs("write"), "EVALSHA "+sha+" 1 {far} -> 7")
		play(client, "SCRIPT FLUSH -> OK\nEVAL return(8) 1 {near} -> 8\nEVALSHA "+fmt.Sprintf("%x", sha1.Sum([]byte("return(8)")))+" 1 {far} -> 8")
		play(owner.dialAs("write"), "EVALSHA "+sha+" 1 {far} -> NOSCRIPT")

		check := func() string {
			return redirecting.request("POST", "/v1/check/p?peek=1&subject="+near, basic("check")).Header.Get("RateLimit-Limit")
		}
		here.await("the policies", func() bool { return check() == "2" })
		require.NoError(t, os.WriteFile(owner.config.PoliciesFile, []byte("p: {limits: {l: log 3 1h}}"), 0o600))
		here.await("the change", func() bool { return check() == "3" })

		subscriber := owner.dialAs("read")
		subscriber.Do("SUBSCRIBE news")
		client.Do("PUBLISH news hello")
		assert.Equal(t, "message news hello", subscriber.Receive().String())
	})

	t.Run("the heaviest keys and the dashboard cover every node", func(t *testing.T) {
		here.dialAs("write").Repeat(7, "RL.LOG "+far+"heavy 0 1h AT %d")
		here.dialAs("write").Repeat(5, "RL.LOG "+near+"heavy 0 1h AT %d")
		play(redirecting.dialAs("read"), "RL.TOP DENIED 2 -> {far}heavy 7 (nil) 0 {near}heavy 5 (nil) 0")
		overview := redirecting.overview(basic("read"))
		assert.Len(t, overview.MostDenied, 2)
		require.Len(t, overview.Nodes, 3)
		for _, node := range overview.Nodes {
			assert.Equal(t, "up 1.2.3", node.State+" "+node.Version+node.Problem)
		}
	})

	t.Run("HTTP and the dashboard answer the same through any node", func(t *testing.T) {
		play(owner.dialAs("write"), "RL.TOKEN {far}bucket 9 1/d 2.5 AT 1000 -> 1 9 6 0 216000000\nSET {far}text x -> OK")
		for _, node := range nodes {
			client := node.dialAs("read")
			node.await("the changed policy", func() bool { return strings.Contains(client.Do("RL.POLICIES p"), "log 3 1h") })
		}
		subject, bucket, text := "subject="+far, "name="+far+"bucket", "name="+far+"text"
		for i, node := range nodes {
			check := node.requestWithBody("POST", "/v1/check/p?"+subject, `{"cost":1}`, basic("check"), "Content-Type: application/json")
			assert.Equal(t, fmt.Sprintf("200 retry= 3 %d 3600", 2-i), check.summary())
			for name, want := range map[string]string{
				far:            fmt.Sprintf(`[[{"rule":"log 3 1h","remaining":%d}],"1"]`, 2-i),
				far + "bucket": `["ratelimit","token"]`,
				far + "text":   `["string",""]`,
				far + "absent": `[]`,
			} {
				const fields = "[subjects.0.standing.limits.#.{rule,remaining},subjects.0.standing.call.cost,keys.0.type,keys.0.algorithm]"
				assert.Equal(t, want, node.search(name, basic("read")).Get(fields).Raw)
			}
		}
		monitor := here.dialAs("admin")
		monitor.Do("MONITOR")
		here.request("POST", "/v1/check/p?peek=1&"+subject, basic("check"))
		here.request("POST", "/v1/check/p?peek=1&subject="+near, basic("check"))
		assert.Contains(t, monitor.Receive().Text, near, "a check shows only where it is decided")

		status := func(path, login string) int { return here.request("POST", path, basic(login), fromThePage).StatusCode }
		assert.Equal(t, []int{429, 403, 403, 400, 404, 400}, []int{
			status("/v1/check/p?"+subject, "check"), status("/v1/check/p?"+subject, "read"), status("/v1/check/p?"+subject, "tenant"),
			status("/v1/check/p?cost=0.5&"+subject, "check"), status("/v1/check/nope?"+subject, "check"), status("/dashboard/delete?db=1&"+text, "write"),
		})
		for _, path := range []string{"/v1/reset/p?" + subject, "/dashboard/delete?" + bucket} {
			for _, want := range []string{`{"changed":true}`, `{"changed":false}`} {
				assert.JSONEq(t, want, here.request("POST", path, basic("write"), fromThePage).body)
			}
		}
	})

	t.Run("a stranger is refused", func(t *testing.T) {
		other, err := cluster.LoadSecurity(cluster.SecurityFiles{Secret: writeFile(t, "another")})
		require.NoError(t, err)
		for _, security := range []cluster.Security{{}, other} {
			_, err = cluster.Admin{Addr: here.cluster.Addr, Security: security}.Status(t.Context())
			assert.ErrorContains(t, err, "secret")
		}
	})

	t.Run("every kind of key moves with its partition", func(t *testing.T) {
		client := here.dialAs("write")
		writes := []string{"RL.LOG %slog 900 1h AT 1%%04d", "RL.ACQUIRE %slease 900 1h %%d", "HSET %shash %%d v", "ZADD %szset 1 %%d", "RPUSH %slist %%d", "SET %sstring %%0100d"}
		for _, write := range writes {
			client.Repeat(300, fmt.Sprintf(write, far))
		}
		look := func() (seen string) {
			for _, line := range []string{"RL.LOG %slog 900 1h 0 AT 20000", "HLEN %shash", "ZRANGE %szset 0 -1", "LRANGE %slist 0 -1", "GET %sstring", "RL.ACQUIRE %slease 900 1h 7"} {
				seen += client.Do(fmt.Sprintf(line, far)) + "\n"
			}
			return seen
		}
		before := look()
		play(client, "WATCH {far}w -> OK")
		owner.shutDown()
		play(client, "MULTI -> OK\nINCR {far}w -> QUEUED\nEXEC -> (nil)")
		assert.Equal(t, before, look())
	})
}

func TestNodesCanUseMutualTLS(t *testing.T) {
	files, strangers := tlstest.In(t.TempDir()), tlstest.In(t.TempDir())
	tlstest.NewAuthority(t).Write(files)
	tlstest.NewAuthority(t).Write(strangers)
	nodes := startCluster(t, 2, func(_ int, c *Config) {
		c.Cluster.CertFile, c.Cluster.KeyFile, c.Cluster.CAFile = files.Cert, files.Key, files.CA
	})
	nodes[0].play("INCR " + tagOn(nodes[1]) + " -> 1")
	stranger, err := cluster.LoadSecurity(cluster.SecurityFiles{Cert: strangers.Cert, Key: strangers.Key, CA: files.CA})
	require.NoError(t, err)
	_, err = cluster.Admin{Addr: nodes[0].cluster.Addr, Security: stranger}.Status(t.Context())
	assert.Error(t, err)
}

// refusal returns why a server does not start.
func refusal(t *testing.T, config Config, adjust ...func(*Server)) error {
	config.Logger = slog.New(slog.DiscardHandler)
	s := New(config)
	for _, change := range adjust {
		change(s)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // in case it does start
	defer cancel()
	return s.Serve(ctx, listen(t))
}

func TestASingleServersAssignmentsAreNotLostToANewCluster(t *testing.T) {
	single := startWith(t, func(c *Config) { c.Dir, c.PoliciesFile = t.TempDir(), writeFile(t, "p: {limits: {l: log 1 1}}") }, realTime)
	single.play("RL.ASSIGN u p CYCLE 2 -> OK")
	single.shutDown()
	assert.ErrorContains(t, refusal(t, Config{Dir: single.config.Dir, Cluster: &ClusterConfig{Listener: listen(t), Peers: []string{"127.0.0.1:1"}}}), "would be lost")
}

func TestASingleServersOtherDatabasesAreNotLostToANewCluster(t *testing.T) {
	single := startWith(t, inDir(t.TempDir()), realTime)
	single.play("SELECT 3 -> OK\nSET k 1 -> OK")
	single.shutDown()
	dir := single.config.Dir
	assert.ErrorContains(t, refusal(t, Config{Dir: dir, Cluster: &ClusterConfig{Listener: listen(t)}}), "keys in database 3")
	startWith(t, inDir(dir), realTime).play("SELECT 3 -> OK\nGET k -> 1")
}

func TestASingleServerCanFoundAClusterAndKeepItsKeys(t *testing.T) {
	t.Parallel()
	single := startWith(t, inDir(t.TempDir()))
	single.dial().Repeat(1000, "INCR %d")
	loadFunction(single.dial(), "f", "", "return 7")
	single.shutDown()
	dir := single.config.Dir
	assert.ErrorContains(t, refusal(t, Config{Dir: dir, Cluster: &ClusterConfig{Listener: listen(t), Peers: []string{"127.0.0.1:1"}}}), "would be lost")

	founder := startCluster(t, 1, func(_ int, c *Config) { c.Dir, c.PoliciesFile = dir, writeFile(t, "first: {limits: {l: log 1 1}}") })[0]
	joiner := startWith(t, func(c *Config) {
		c.Dir, c.PoliciesFile = t.TempDir(), writeFile(t, "second: {limits: {l: log 1 1}}")
		c.Cluster = &ClusterConfig{Listener: listen(t), Peers: []string{founder.cluster.Addr}, Lease: 6 * time.Second}
	}, realTime)
	testCluster{founder, joiner}.settle()
	assert.InDelta(t, 500, joiner.keyCount(), 100)
	assert.Equal(t, map[string]int{"1": 1000}, joiner.dial().Repeat(1000, "GET %d"))
	joiner.play("RL.POLICIES -> first\nFCALL f 0 -> 7")

	stranger := resptest.Dial(t, founder.cluster.Addr)
	stranger.Send("RLSERVER-CLUSTER 4 calls 0 x\n")
	assert.Contains(t, stranger.Rest(), "speaks version 3")

	joiner.beginShutdown()
	founder.shutDown()
	assert.ErrorContains(t, refusal(t, Config{Dir: dir}), "belongs to a node of a cluster")
	assert.ErrorContains(t, refusal(t, Config{Dir: dir, Cluster: &ClusterConfig{Listener: listen(t)}}), "to change its address")
	assert.FileExists(t, filepath.Join(dir, "cluster", "raft.db"))
}

// Like the directories of TestEveryReleasedFormatOpens, each was written once.
func TestEveryReleasedFormatOfANodeOpens(t *testing.T) {
	startNode := func(dir, policies string) *testServer {
		return startCluster(t, 1, func(_ int, c *Config) {
			c.Dir, c.PoliciesFile, c.Cluster.Addr, c.Cluster.Peers = dir, policies, "127.0.0.1:7379", nil
		})[0]
	}
	if *newFixture != "" {
		dir := filepath.Join("../testdata/storage", *newFixture, "node")
		require.NoDirExists(t, dir)
		node := startNode(dir, writeFile(t, "p: {limits: {l: log 3 3650d}}"))
		node.await("the policies", func() bool { return node.cluster.State().Policies.Text != nil })
		node.play("SET flushed x -> OK\nFLUSHALL -> OK\nSET k v -> OK\nRL.CHECK u p 2 -> 1 3 1 0 315360000000 1")
		node.dial().Do("SCRIPT LOAD return(7)")
		node.shutDown()
	}
	fixtures, err := filepath.Glob("../testdata/storage/*/node")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(fixture)))
		node := startNode(dir, "")
		node.play(fmt.Sprintf("GET k -> v\nDBSIZE -> 2\nEVALSHA %x 0 -> 7", sha1.Sum([]byte("return(7)"))))
		assert.Regexp(t, `^1 3 1 `, node.dial().Do("RL.CHECK u p PEEK"))
	}
}

func TestWithoutASecretNodesMustBeOnLoopback(t *testing.T) {
	everywhere, err := new(net.ListenConfig).Listen(t.Context(), "tcp4", "0.0.0.0:0")
	require.NoError(t, err)
	assert.ErrorContains(t, refusal(t, Config{Dir: t.TempDir(), Cluster: &ClusterConfig{Listener: everywhere, Addr: "127.0.0.1:1"}}), "--cluster-secret-file")
}

func TestEveryNodeAnswersAMistakeAsTheOwnerDoes(t *testing.T) {
	nodes := startCluster(t, 2, func(_ int, c *Config) {
		c.HTTP, c.PoliciesFile = listen(t), writeFile(t, "p: {limits: {l: token 10 1}}")
	})
	subject := tagOn(nodes[0])
	nodes[0].play("RL.ASSIGN " + subject + ` p LIMIT l "fixed 10 year" -> OK`)
	require.Regexp(t, "^1 ", nodes[0].dial().Do("RL.CHECK "+subject+" p ID used"))
	for query, want := range map[string]int{"p?cost=0.5": 400, "p?cost=2&id=used": 409, "p?settle=unknown": 404} {
		path := "/v1/check/" + query + "&subject=" + subject
		owners, others := nodes[0].request("POST", path), nodes[1].request("POST", path)
		assert.Equal(t, want, owners.StatusCode, "%s: %s", query, owners.body)
		assert.Equal(t, owners.Status+owners.body, others.Status+others.body, query)
	}
}
