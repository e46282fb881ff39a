"""What can be told of docker-compose.yml and the Dockerfile without a Docker engine."""

import re
import subprocess

import yaml

from tests.deploy.stack import DOCKERFILE, ROOT, SERVICES, program


def test_compose_accepts_it(unavailable):
    subprocess.run([program("docker-compose", unavailable), "config", "--quiet"], cwd=ROOT, check=True)


def test_images_are_pinned_and_kafka_is_the_release_that_is_tested():
    images = [service["image"] for service in SERVICES.values() if "build" not in service]
    for image in [*images, *re.findall(r"^FROM (\S+)", DOCKERFILE, re.MULTILINE)]:
        assert re.search(r":v?\d+\.\d+\.\d+", image)
    tested = re.search(r"kafka_[\d.]+</artifactId><version>(.+?)<", (ROOT / "scripts/broker.pom.xml").read_text())[1]
    assert SERVICES["kafka"]["image"] == f"apache/kafka:{tested}"


def test_ports_are_on_loopback_and_mounts_exist_and_are_read_only():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        for outside, _, mode in (volume.split(":") for volume in service.get("volumes", [])):
            assert (ROOT / outside).is_dir()
            assert mode == "ro"


def test_the_image_does_not_run_as_root():
    assert int(re.findall(r"^USER (\S+)", DOCKERFILE, re.MULTILINE)[-1]) > 0


def test_grafana_is_pointed_at_the_dashboard_and_at_prometheus():
    provisioning, grafana = ROOT / "config/grafana/provisioning", SERVICES["grafana"]
    (provider,) = yaml.safe_load((provisioning / "dashboards/streamdrift.yml").read_text())["providers"]
    (source,) = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())["datasources"]
    folder = provider["options"]["path"]
    assert f"./config/grafana/dashboards:{folder}:ro" in grafana["volumes"]
    assert grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"] == f"{folder}/streamdrift.json"
    assert source["url"] == f"http://prometheus:{SERVICES['prometheus']['ports'][0].split(':')[-1]}"
