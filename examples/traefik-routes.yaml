# Traefik in front of an application on port 3000, asking rlserver on port 8080:
#
#   rlserver --policies examples/policies.yaml --http 8080
#   traefik --entrypoints.web.address=127.0.0.1:8000 --providers.file.filename=examples/traefik-routes.yaml
#
# The policy "api" takes its subject from X-Api-Key. Whatever verifies that key
# must come first, or a client gets a fresh limit with each key that it makes up.
#
# If a load balancer or a CDN is in front, give rlserver its addresses in --trusted-proxies,
# and Traefik the same in --entrypoints.web.forwardedHeaders.trustedIPs.
#
# Traefik's forwardAuth cannot fail open: without rlserver, requests get 500 or 503,
# and wait 30 s for that if it is frozen. Only a denial shows the RateLimit headers.

http:
  routers:
    login:
      rule: PathPrefix(`/login`)
      middlewares: [add-login, limit-login, drop-login]
      service: app
    api:
      rule: PathPrefix(`/`)
      middlewares: [add-login, limit-api, drop-login]
      service: app

  middlewares:
    add-login:
      headers:
        customRequestHeaders:
          # If rlserver has passwords: "Basic " and the base64 of name:password.
          # A login that fails counts as an outage, and rlserver logs it.
          X-Rlserver-Authorization: "none"
          # A balancer may have passed on a visitor's. Traefik then sets its own.
          X-Forwarded-Method: ""
          X-Forwarded-Uri: ""
          X-Forwarded-Host: ""
    limit-api:
      forwardAuth: {address: "http://127.0.0.1:8080/v1/auth/api", trustForwardHeader: true}
    limit-login:
      forwardAuth: {address: "http://127.0.0.1:8080/v1/auth/login", trustForwardHeader: true}
    # This keeps the login from the application.
    drop-login:
      headers:
        customRequestHeaders: {X-Rlserver-Authorization: ""}

  services:
    app:
      loadBalancer:
        servers: [{url: "http://127.0.0.1:3000"}]
