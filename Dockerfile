FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Where this image will be pushed. `convert` and `manifests` then need no --image.
ARG HOOKCERT_IMAGE
RUN cargo rustc --release --locked --bin hookcert -- @.cargo/static.flags
RUN cp target/release/hookcert /hookcert

FROM scratch
LABEL org.opencontainers.image.title="hookcert" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /hookcert /hookcert
# A number, so that the kubelet can check runAsNonRoot. Any other UID works too.
USER 65532:65532
ENTRYPOINT ["/hookcert"]
