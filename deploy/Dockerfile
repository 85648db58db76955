# From the repository's root: docker build --file deploy/Dockerfile --tag rawgate:VERSION .
FROM python:3.12-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/rawgate && /opt/rawgate/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.12-slim-bookworm
COPY --from=build /opt/rawgate /opt/rawgate
ENV PATH=/opt/rawgate/bin:$PATH
# A number, so that Kubernetes can see that it is not root.
USER 10001:10001
EXPOSE 11500
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 11500); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["rawgate"]
# Refuses to start until a config gives it `api_keys`.
CMD ["serve", "--listen", "0.0.0.0:11500"]
