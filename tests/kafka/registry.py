"""A small Schema Registry on loopback, and Confluent's own serializers pointed at it."""

import json
import re
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

USER, PASSWORD = "monitor", "battery:staple-4410"
_VALUE = SerializationContext("scored", MessageField.VALUE)


def avro_record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


PAYMENT = {
    "id": "string",
    "ts": {"type": "long", "logicalType": "timestamp-millis"},
    "model": "string",
    "score": "double",
    "label": ["null", "int"],
    "features": avro_record("Features", amount="double", age=["null", "double"]),
}


class MockRegistry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.schemas, self.subjects, self.asked = [], {}, []
        self.fault = None  # a status and a body to answer everything with
        self.tls = None  # a context, to speak HTTPS from now on
        url = f"http://127.0.0.1:{self.server_port}"
        self.overrides = [f"registry.url={url}", f"registry.username={USER}", f"registry.password={PASSWORD}"]
        self.client = SchemaRegistryClient({"url": url, "basic.auth.user.info": f"{USER}:{PASSWORD}"})
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address

    def close(self):
        self.shutdown()
        self.server_close()

    def avro(self, fields=PAYMENT, references=()):
        """A function from an event to its bytes."""
        schema = Schema(json.dumps(avro_record("Payment", **fields)), "AVRO", list(references))
        serializer = AvroSerializer(self.client, schema)
        return lambda event: serializer(event, _VALUE)

    def json(self):
        serializer = JSONSerializer('{"title": "Payment", "type": "object"}', self.client)
        return lambda event: serializer(event, _VALUE)

    def answer(self, path, posted):
        if posted and (found := re.fullmatch(r"/subjects/(.+)/versions", path)):
            # As the real one does, it leaves out the type where that is Avro.
            self.schemas.append({key: value for key, value in posted.items() if value != "AVRO"})
            self.subjects.setdefault(found[1], []).append(len(self.schemas))
            return 200, {"id": len(self.schemas)}
        if posted and (found := re.fullmatch(r"/subjects/(.+)", path)):  # looks up the latest version
            return self.answer(f"{path}/versions/{len(self.subjects[found[1]])}", None)
        self.asked.append(path)
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            known = 0 < int(found[1]) <= len(self.schemas)
            return (200, self.schemas[int(found[1]) - 1]) if known else (404, {"error_code": 40403})
        if found := re.fullmatch(r"/subjects/(.+)/versions/(\d+)", path):
            number = self.subjects[found[1]][int(found[2]) - 1]
            return 200, self.schemas[number - 1] | {"id": number, "subject": found[1], "version": int(found[2])}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        posted = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        if self.headers["Authorization"] != "Basic " + b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            status, body = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            status, body = self.server.fault or self.server.answer(unquote(self.path.partition("?")[0]), posted)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
