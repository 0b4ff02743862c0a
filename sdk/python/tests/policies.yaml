three:
  limits: {hourly: log 3 1h}
  anonymous: {hourly: log 2 1h}
  secret: true
closed:
  limits: {hourly: log 0 1h}
many:
  limits: {hourly: log 10000 1h}
tokens:
  limits:
    tokens: {rule: log 100 1h, unit: tokens}
single:
  limits: {jobs: concurrent 1 5m}
crowd:
  limits: {jobs: concurrent 50 5m}
tenants:
  limits:
    key: {rule: log 1 1h, per: key}
    jobs: {rule: concurrent 1 5m, per: key}
  plans:
    pro: {key: log 9 1h}
