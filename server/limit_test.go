package server

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestVectors(t *testing.T) {
	for _, name := range []string{"algorithms", "arithmetic", "edges", "layers", "quotas"} {
		vectors, err := os.ReadFile("../testdata/" + name + ".txt")
		require.NoError(t, err)
		for _, protocol := range []string{"2", "3"} {
			t.Run(name+"/RESP"+protocol, func(t *testing.T) {
				s := start(t)
				client := s.dial()
				client.Do("HELLO " + protocol)
				assert.Greater(t, s.playOn(client, string(vectors)), 50)
			})
		}
	}
}

func TestAKeyLivesExactlyUntilItsReset(t *testing.T) {
	start(t).play(`
		+ 300us
		RL.TOKEN k 10 1 2 -> 1 10 8 0 2000
		PTTL k -> 2000
		+ 1.999999s
		PTTL k -> 1
		DBSIZE -> 1
		RL.SWC k 1 1 -> WRONGTYPE holds a token limiter
		+ 1us
		EXISTS k -> 0
		PTTL k -> -2
		TYPE k -> none
		RL.INFO k -> (nil)
		DBSIZE -> 0
		KEYS * ->
		DEL k -> 0
		RL.LOG k 1 1 -> 1 1 0 0 1000

		# A denied call, a peek and a free call do not prolong it
		+ 400ms
		RL.LOG k 1 1 -> 0 1 0 600 600
		RL.LOG k 5 1h PEEK -> 1 5 4 0 3599600
		RL.LOG k 5 1h 0 -> 1 5 4 0 3599600
		PTTL k -> 600

		RL.FIXED replayed 1 10 AT 4000 -> 1 1 0 0 6000
		PTTL replayed -> 66000
		RL.FIXED last 1 year AT 253402300799999 -> 1 1 0 0 1
	`)
}

func TestInfoShowsEachAlgorithmsState(t *testing.T) {
	start(t).play(`
		RL.LEAKY a 10 1 2.5 AT 1000 -> 1 10 7 0 2500
		RL.INFO a -> algorithm leaky ttl_ms 62500 updated_at_ms 1000 level 2.5
		RL.SWC b 10 1 3 AT 0 -> 1 10 7 0 1667
		RL.SWC b 10 1 1 AT 1000 -> 1 10 6 0 1001
		RL.INFO b -> algorithm swc ttl_ms 61001 updated_at_ms 1000 current 1 previous 3
		RL.LOG c 10 1 3 AT 0 -> 1 10 7 0 1000
		RL.LOG c 10 1 1 AT 5 -> 1 10 6 0 1000
		RL.INFO c -> algorithm log ttl_ms 61000 updated_at_ms 5 count 4 entries 2
		RL.FIXED d 10 1 AT 1200 -> 1 10 9 0 800
		RL.INFO d -> algorithm fixed ttl_ms 60800 updated_at_ms 1200 count 1 window_start_ms 1000
		RL.ACQUIRE e 2 1 me AT 0 -> 1 2 1 0 1000
		RL.INFO e -> algorithm lease ttl_ms 61000 updated_at_ms 0 holders 1
	`)
}

func TestBadArgumentsAreNamed(t *testing.T) {
	layers := func(n int) string {
		var parts []string
		for i := range n {
			parts = append(parts, fmt.Sprintf("k%d LOG 1 1", i))
		}
		return strings.Join(parts, " AND ")
	}
	start(t).play(`
		RL.TOKEN k 10 1 two -> ERR invalid cost or option 'two': expected a number from 0 to 1e15, or one of PEEK, AT
		RL.TOKEN k 10 100/M -> ERR invalid rate '100/M': the unit M could mean minutes or months
		RL.TOKEN k 10 1000000000000001 -> ERR invalid rate '1000000000000001': expected a rate above 0, up to 1e15
		RL.TOKEN k 11 1/3650d -> ERR within 100 years
		RL.TOKEN k 10 1 1 2 -> ERR unknown option '2'
		RL.TOKEN k 10 1 AT 1 AT 2 -> ERR AT is given twice
		RL.TOKEN k 10 1 FROMFIRST -> ERR FROMFIRST goes only with FIXED
		RL.TOKEN k 10 1 PEEK FORCE -> ERR PEEK does not go with FORCE
		RL.TOKEN k 10 1 PEEK MAXWAIT 1 BLOCK -> ERR PEEK does not go with BLOCK
		RL.TOKEN k 10 1 MAXWAIT 1 BLOCK AT 0 -> ERR BLOCK does not go with AT
		RL.TOKEN k 10 1 MAXWAIT soon -> ERR invalid MAXWAIT 'soon'
		RL.TOKEN k 10 1 1.5 UPTO -> ERR invalid cost '1.5'
		RL.TOKEN k 10 1 AND j LOG 1 1 -> ERR unknown option 'AND'
		RL.TOKEN ` + strings.Repeat("k", 4097) + ` 10 1 -> ERR a key is at most 4096 bytes
		RL.SWC k 10 month -> ERR only FIXED takes a calendar window
		RL.FIXED k 10 fortnight -> ERR invalid window 'fortnight'
		RL.FIXED k 10 day@Mars/Olympus -> ERR unknown time zone 'Mars/Olympus'
		RL.FIXED k 10 day@Local -> ERR unknown time zone 'Local'
		RL.FIXED k 10 day@Europe//Berlin -> ERR unknown time zone
		RL.FIXED k 10 month@+05:30 -> ERR unknown time zone '+05:30': expected an IANA name, such as Asia/Kolkata, and not an offset
		RL.FIXED k 10 month:15@UTC+5 -> ERR unknown time zone 'UTC+5': expected an IANA name, such as Asia/Kolkata, and not an offset
		RL.FIXED k 10 day@gmt-08:00 -> ERR unknown time zone 'gmt-08:00': expected an IANA name, such as Asia/Kolkata, and not an offset
		RL.FIXED k 10 month@Europe/Berlin:15 -> ERR invalid window 'month@Europe/Berlin:15': the first day comes before the zone
		RL.FIXED k 10 day@ -> ERR unknown time zone ''
		RL.ALL k BUCKET 1 1 -> ERR invalid algorithm 'BUCKET'
		RL.ALL k LOG 1 1 AND -> ERR layer 2 is incomplete
		RL.ALL k LOG 1 1 AND j LOG x 1 -> ERR (in layer 2)
		RL.ALL k LEAKY 1 1 AND j LOG 1 1 -> ERR LEAKY
		RL.ALL k LOG 1 1 AND j LOG 1 1 UPTO -> ERR UPTO
		RL.ALL k FIXED 1 1 AND j FIXED 1 1 PEEK FROMFIRST -> ERR FROMFIRST belongs to a layer
		RL.ALL ` + layers(17) + ` -> ERR at most 16 layers
		RL.ACQUIRE k 1000001 1 me -> ERR invalid limit '1000001'
		RL.ACQUIRE k 1 0 me -> ERR invalid lease '0'
		RL.ACQUIRE k 1 1 me FORCE -> ERR unknown option 'FORCE': expected AT
		RL.ACQUIRE k 1 1 ` + strings.Repeat("h", 257) + ` -> ERR at most 256 bytes
		DBSIZE -> 0

		RL.ALL ` + layers(16) + ` -> 1 1 0 0 1000 1
		RL.TOKEN ` + strings.Repeat("k", 4096) + ` 10 1/3650d -> 1 10 9 0 315360000000
		rl.fixed k 2 1H peek fromfirst at 7 -> 1 2 2 0 0
		RL.FIXED k 2 DAY@Asia/Kolkata -> 1 2 1 0 37800000
	`)
}

func TestAConnectionsEarlierNumbersDoNotCarryOver(t *testing.T) {
	start(t).play(`
		RL.FIXED a 2 10 FROMFIRST AT 4000 -> 1 2 1 0 10000
		RL.FIXED b 2 10 AT 4000 -> 1 2 1 0 6000
		RL.TOKEN c 2 10 -> 1 2 1 0 100
		RL.TOKEN c 2 0 -> ERR rate
		RL.TOKEN c 2 0 -> ERR rate
		RL.TOKEN d 2 10 -> 1 2 1 0 100
		CL.THROTTLE e 4 1 1 -> 0 5 4 -1 1
		RL.TOKEN f 2 10 -> 1 2 1 0 100
		RL.TOKEN g 21 0.5 -> 1 21 20 0 2000
		RL.TOKEN h 210 .5 -> 1 210 209 0 2000
	`)
}

func TestAWrongTypeInOneLayerSpendsNothing(t *testing.T) {
	start(t).play(`
		RL.LOG taken 5 1 -> 1 5 4 0 1000
		RL.ALL free TOKEN 5 1 AND taken SWC 5 1 -> WRONGTYPE log
		RL.RELEASE taken me -> WRONGTYPE log
		EXISTS free -> 0
	`)
}

func TestLeases(t *testing.T) {
	start(t).play(`
		RL.ACQUIRE jobs 2 10 a -> 1 2 1 0 10000
		RL.ACQUIRE jobs 2 30 b -> 1 2 0 0 30000
		RL.ACQUIRE jobs 2 30 c -> 0 2 0 10000 30000
		RL.ACQUIRE jobs 1 30 c -> 0 1 0 30000 30000
		RL.ACQUIRE jobs 0 20 b -> 1 0 0 0 20000
		RL.RELEASE jobs c -> 0
		RL.RELEASE jobs b -> 1
		RL.RELEASE jobs b -> 0
		PTTL jobs -> 10000
		RL.RELEASE jobs a -> 1
		EXISTS jobs -> 0
		RL.RELEASE jobs a -> 0

		# A release follows the time of a key written with AT
		RL.ACQUIRE replayed 1 30 a AT 0 -> 1 1 0 0 30000
		RL.RELEASE replayed a AT 30000 -> 0
		RL.RELEASE replayed a -> 1
		RL.ACQUIRE replayed 1 30 b AT 1 -> 1 1 0 0 30000
	`)
}

func TestThrottleAnswersAsRedisCellDoes(t *testing.T) {
	start(t).play(`
		CL.THROTTLE a 15 30 60 -> 0 16 15 -1 2
		CL.THROTTLE b 0 1 2 -> 0 1 0 -1 2
		CL.THROTTLE b 0 1 2 -> 1 1 0 2 2
		CL.THROTTLE c 4 1 10 6 -> 1 5 5 -1 0
		CL.THROTTLE d 6000 6000 1 -> 0 6001 6000 -1 1
		+ 1.5s
		CL.THROTTLE b 0 1 2 -> 1 1 0 1 1
		CL.THROTTLE b 0 1 2 0 -> 0 1 0 -1 1
		RL.TOKEN b 1 1/2s -> 0 1 0 500 500
		CL.THROTTLE e 1 0 1 -> ERR invalid count '0'
		CL.THROTTLE e 1 1 0 -> ERR invalid period '0'
		CL.THROTTLE e -1 1 1 -> ERR invalid max_burst '-1'
		CL.THROTTLE e 1 1 1 -1 -> ERR invalid quantity '-1'
		CL.THROTTLE e 1 1.5 1 -> ERR invalid count '1.5'
		CL.THROTTLE e 1 1 1 1 1 -> ERR wrong number of arguments
	`)
}

// hammer sends each connection's command so many times, all at once, and
// returns how many were allowed.
func (s *testServer) hammer(connections, times int, command func(connection int) string) int64 {
	var allowed atomic.Int64
	var all sync.WaitGroup
	for i := range connections {
		client, frame := s.dial(), resptest.Encode(strings.Fields(command(i))...)
		all.Go(func() {
			for range times {
				_, err := client.Write([]byte(frame))
				reply, readErr := client.TryReceive()
				if !assert.NoError(s.t, err) || !assert.NoError(s.t, readErr) || !assert.NotEmpty(s.t, reply.Items, reply.Text) {
					return
				}
				if reply.Items[0].Text == "1" {
					allowed.Add(1)
				}
			}
		})
	}
	all.Wait()
	return allowed.Load()
}

func TestManyConnectionsOnOneKeyAdmitExactlyTheLimit(t *testing.T) {
	s := start(t)
	for _, algorithm := range []string{"TOKEN", "LEAKY", "SWC", "LOG", "FIXED"} {
		allowed := s.hammer(64, 40, func(int) string { return fmt.Sprintf("RL.%s %[1]s 1000 60", algorithm) })
		assert.EqualValues(t, 1000, allowed, algorithm)
	}
	assert.EqualValues(t, 10, s.hammer(64, 1, func(i int) string { return fmt.Sprint("RL.ACQUIRE seats 10 60 holder", i) }))
}

func TestLayersInOppositeOrdersNeitherDeadlockNorSpendInPart(t *testing.T) {
	s := start(t)
	orders := []string{
		"RL.ALL a FIXED 5000 1h AND b LOG 1000 1h AND c TOKEN 5000 1",
		"RL.ALL c TOKEN 5000 1 AND b LOG 1000 1h AND a FIXED 5000 1h",
		"RL.ALL b LOG 1000 1h AND c TOKEN 5000 1 AND a FIXED 5000 1h",
	}
	assert.EqualValues(t, 1000, s.hammer(30, 100, func(i int) string { return orders[i%len(orders)] }))
	s.play(`
		RL.FIXED a 5000 1h 0 -> 1 5000 4000 0 3600000
		RL.TOKEN c 5000 1 0 -> 1 5000 4000 0 1000000
	`)
}
