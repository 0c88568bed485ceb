# A mirror of the images, ending in a slash. A mirror needs the `library/` that official images may otherwise leave out.
ARG IMAGE_PREFIX=""

FROM ${IMAGE_PREFIX}library/python:3.13-slim AS build
# pip reads this itself, and ignores it if it is empty.
ARG PIP_INDEX_URL=""
ENV IF_PIP_FAILS="If pip cannot reach its index, set the build argument PIP_INDEX_URL to a mirror. See docs/how-to/china.md."
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src

# py-rattler is large, and only the sandbox's installer uses it.
COPY requirements.txt .
RUN grep -v '^py-rattler==' requirements.txt > runtime.txt \
 && python -m venv --without-pip /opt/wdtsync \
 && python -m pip --python /opt/wdtsync/bin/python install --no-deps -r runtime.txt \
 || { echo "$IF_PIP_FAILS" >&2; exit 1; }

COPY . .
RUN python -m pip --python /opt/wdtsync/bin/python install --no-deps . \
 || { echo "$IF_PIP_FAILS" >&2; exit 1; }


FROM ${IMAGE_PREFIX}library/python:3.13-slim
COPY --from=build /opt/wdtsync /opt/wdtsync
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin wdtsync \
 && install -d -o wdtsync /var/lib/wdtsync
ENV PATH=/opt/wdtsync/bin:$PATH PYTHONUNBUFFERED=1
# A wdtsync.toml mounted here is read.
WORKDIR /etc/wdtsync
# By number, so that an orchestrator can tell that it is not root.
USER 10001
CMD ["wdtsync", "--help"]
