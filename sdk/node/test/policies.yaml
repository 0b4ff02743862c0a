three:
  limits: { hourly: log 3 1h }
  anonymous: { hourly: log 1 1h }
  secret: true
jobs:
  limits:
    tokens: { rule: log 100000 1h, unit: tokens }
    running: concurrent 1 10m
models:
  limits:
    running: { rule: concurrent 1 10m, per: model }
