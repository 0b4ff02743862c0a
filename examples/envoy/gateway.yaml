# Values for Envoy Gateway's chart, which put rlserver in the place of its rate-limit service.
# The rules come from your BackendTrafficPolicies, by xDS. Keep to one replica: each would count for itself.
config:
  envoyGateway:
    rateLimit:
      # Envoy Gateway wants a Redis to be named. Nothing connects to it.
      backend: {type: Redis, redis: {url: "unused:6379"}}
    provider:
      type: Kubernetes
      kubernetes:
        rateLimitDeployment:
          replicas: 1
          container:
            image: rlserver # your build of the Dockerfile
          patch:
            type: StrategicMerge
            value:
              spec:
                template:
                  spec:
                    containers:
                      - name: envoy-ratelimit
                        command: [/rlserver]
                        args:
                          - --bind=127.0.0.1
                          - --http=
                          - --dir=
                          # Only a client with one of Envoy Gateway's certificates gets in.
                          - --protected-mode=no
                          - --grpc=0.0.0.0:8081
                          - --health-http=0.0.0.0:8080
                          - --tls-cert-file=/certs/tls.crt
                          - --tls-key-file=/certs/tls.key
                          - --tls-ca-cert-file=/certs/ca.crt
                          - --envoy-xds=envoy-gateway:18001
                          - --envoy-xds-node=envoy-ratelimit
                          - --envoy-xds-cert-file=/certs/tls.crt
                          - --envoy-xds-key-file=/certs/tls.key
                          - --envoy-xds-ca-cert-file=/certs/ca.crt
