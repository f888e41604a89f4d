# From the repository's root: docker build -f examples/webhook/Dockerfile -t example-webhook:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo rustc --locked --example webhook -- -C target-feature=+crt-static
RUN cp target/debug/examples/webhook /webhook

FROM scratch
COPY --from=build /webhook /webhook
USER 65532:65532
ENTRYPOINT ["/webhook"]
