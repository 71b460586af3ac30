FROM docker.io/library/rust:1.95-bookworm AS build
COPY . /src
RUN cargo install --locked --profile dist --path /src/host/cli --root /out

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git gnupg openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /var/lib/hostctl-server hostctl
COPY --from=build /out/bin/hostctl /usr/local/bin/hostctl
USER hostctl
WORKDIR /site
EXPOSE 4507
ENTRYPOINT ["hostctl"]
