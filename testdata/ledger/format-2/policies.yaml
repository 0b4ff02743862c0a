b:
  limits:
    m: {rule: fixed 1000 month, durable: true}
  plans:
    pro: {m: fixed 5000 month}
    daily: {m: fixed 100 day}
    tokyo: {m: fixed 700 week@Asia/Tokyo}
org:
  limits:
    member: {rule: fixed 50 month, per: user, durable: true}
