FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /root/rlserver ./cmd/rlserver && mkdir /root/data

FROM scratch
# The tools check a server's certificate against these, as for rediss://.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /root/rlserver /rlserver
COPY --from=build --chown=65532:65532 /root/data /data
USER 65532:65532
# Clients outside the container are not local, so give it a password.
ENV RLSERVER_BIND=0.0.0.0 RLSERVER_HTTP=:8080 RLSERVER_DIR=/data
VOLUME /data
EXPOSE 6379 8080
ENTRYPOINT ["/rlserver"]
