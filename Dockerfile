FROM python:3.11.13-slim-bookworm

COPY pyproject.toml requirements.txt README.md /source/
COPY streamdrift /source/streamdrift
RUN pip install --no-cache-dir --constraint /source/requirements.txt /source \
    && useradd --uid 10001 --create-home streamdrift

USER 10001
WORKDIR /home/streamdrift

# The fits are small, and a thread for each of the host's cores would only use up the container's share.
ENV OPENBLAS_NUM_THREADS=1

EXPOSE 9733 9734
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:9733/-/healthy')"]

ENTRYPOINT ["streamdrift"]
CMD ["run", "--set", "metrics.listen=0.0.0.0:9733"]
