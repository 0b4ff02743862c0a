# yaml-language-server: $schema=../docs/policies.schema.json
# Try it:  rlserver --policies examples/policies.yaml --http 8080
api:
  limits:
    burst: token 20 10/s
    hourly: swc 1000 1h
  overrides:
    "partner:*": {hourly: swc 50000 1h}
  exempt: [10.9.0.0/16]
  subject_header: X-Api-Key
  anonymous: {hourly: swc 60 1h}
  costs: {"POST /search": 10, "GET /health": 0}
login:
  limits: {tries: log 5 1m}
  ban: 15m
search:
  limits: {minute: swc 60 1m}
  shadow: true
