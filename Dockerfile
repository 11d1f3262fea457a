FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /busway ./cmd/busway && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /busway /usr/bin/busway
COPY --from=build --chown=65532:65532 /data /data
COPY LICENSE NOTICE /usr/share/doc/busway/
USER 65532:65532
ENV PATH=/usr/bin BUSWAY_DATA=/data
VOLUME /data
EXPOSE 5672 8672
ENTRYPOINT ["busway"]
CMD ["run", "/etc/busway/bus.yaml"]
