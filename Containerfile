# podman build -t landfs .
ARG BASE=docker.io/library/debian:13-slim

FROM $BASE AS build
ARG DEB_BUILD_OPTIONS
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends make
WORKDIR /src
COPY . .
RUN make setup deb

FROM $BASE
COPY --from=build /src/build/landfs_*.deb /tmp/
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates /tmp/landfs_*.deb \
    && rm -r /tmp/landfs_*.deb /var/lib/apt/lists/*
ENTRYPOINT ["landfs"]
CMD ["help"]
