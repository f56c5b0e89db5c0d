# From the top of the repository: docker build -f deploy/Dockerfile -t varve .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/varve-stream/varve/cli.release=$VERSION" -o /runner ./cmd/runner \
    && mkdir -m 1777 /root/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /root/tmp /tmp
COPY --from=build /runner /runner
COPY LICENSE NOTICE /
USER 65532:65532
ENV XDG_CACHE_HOME=/tmp
ENTRYPOINT ["/runner"]
