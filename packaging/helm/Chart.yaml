apiVersion: v2
name: rlserver
description: A rate limiter that speaks the Redis protocol, as one server or a cluster.
type: application
version: 0.2.0
# The first release in which a preStop hook can sleep without a shell.
kubeVersion: ">=1.30.0-0"
