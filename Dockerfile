# The default target is a monitor alone. The target "node" is a server that can run picket whom as it starts.
ARG SERVER_IMAGE=redis:8

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/picket ./cmd/picket && mkdir /out/state

FROM $SERVER_IMAGE AS node
COPY --from=build /out/picket /usr/local/bin/picket

FROM scratch AS monitor
COPY --from=build /out/picket /usr/local/bin/picket
COPY --from=build --chown=65532:65532 /out/state /var/lib/picket
ENV PATH=/usr/local/bin
USER 65532:65532
WORKDIR /var/lib/picket
EXPOSE 26379
ENTRYPOINT ["picket"]
CMD ["/etc/picket/sentinel.conf"]
