#!/bin/sh
# Three nodes on this machine, for clients on ports 6381, 6382 and 6383. Ctrl-C
# stops them, and their state stays in ./cluster-data. Arguments go to each node.
set -eu
peers=127.0.0.1:7381,127.0.0.1:7382,127.0.0.1:7383
pids=
for n in 1 2 3; do
	"${RLSERVER:-rlserver}" --port 638$n --dir cluster-data/$n --cluster-addr 127.0.0.1:738$n --cluster-peers $peers "$@" &
	pids="$pids $!"
done
trap 'kill $pids 2>/dev/null; wait' TERM
trap wait INT # the terminal sends that one to the nodes too
wait
