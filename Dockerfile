FROM python:3.13-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src

# py-rattler is large, and only the sandbox's installer uses it.
COPY requirements.txt .
RUN grep -v '^py-rattler==' requirements.txt > runtime.txt \
 && python -m venv --without-pip /opt/wdtsync \
 && python -m pip --python /opt/wdtsync/bin/python install --no-deps -r runtime.txt

COPY . .
RUN python -m pip --python /opt/wdtsync/bin/python install --no-deps .


FROM python:3.13-slim
COPY --from=build /opt/wdtsync /opt/wdtsync
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin wdtsync \
 && install -d -o wdtsync /var/lib/wdtsync
ENV PATH=/opt/wdtsync/bin:$PATH PYTHONUNBUFFERED=1
# A wdtsync.toml mounted here is read.
WORKDIR /etc/wdtsync
# By number, so that an orchestrator can tell that it is not root.
USER 10001
CMD ["wdtsync", "--help"]
