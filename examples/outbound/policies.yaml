# yaml-language-server: $schema=../../docs/policies.schema.json
# The provider allows 60 requests and 40,000 tokens in any minute, and 5 calls at a time.
provider:
  limits:
    requests: log 60 61s
    tokens: {rule: log 40000 61s, unit: tokens}
    streams: concurrent 5 2m
