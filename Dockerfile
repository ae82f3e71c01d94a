# Any image with Go, a shell and CA roots will do.
ARG BUILDER=golang:1.26

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /image/rarcane ./cmd/rarcane \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 700 -o 65532 -g 65532 /image/data

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENV RARCANE_HOME=/data RARCANE_MCP_HOST=0.0.0.0 RARCANE_MCP_REQUIRE_AUTH=true
VOLUME /data
EXPOSE 40110
HEALTHCHECK --interval=15s --timeout=6s --start-period=10s CMD ["/rarcane", "healthcheck"]
ENTRYPOINT ["/rarcane"]
CMD ["serve"]
