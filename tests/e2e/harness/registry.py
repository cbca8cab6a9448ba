"""A strict stand-in for a schema registry: Apache Avro parses each schema and judges BACKWARD compatibility."""

import base64
import http.server
import json
import re
import threading

import avro.errors
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
USER, PASSWORD = "seam", "registry-secret-42"


class Registry(http.server.ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://{USER}:{PASSWORD}@127.0.0.1:{self.server_port}"
        self.schemas: list[str] = []
        self.subjects: dict[str, list[str]] = {}
        self.backward = True
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def register(self, subject: str, text: str) -> tuple[int, dict]:
        try:
            schema = avro.schema.parse(text)
        except avro.errors.AvroException as error:
            return 422, {"error_code": 42201, "message": str(error)}
        versions = self.subjects.setdefault(subject, [])
        if text not in versions:
            if versions and self.backward:
                verdict = ReaderWriterCompatibilityChecker().get_compatibility(schema, avro.schema.parse(versions[-1]))
                if verdict.compatibility != SchemaCompatibilityType.compatible:
                    return 409, {"error_code": 409, "message": "incompatible with an earlier schema"}
            versions.append(text)
        if text not in self.schemas:
            self.schemas.append(text)
        return 200, {"id": self.schemas.index(text) + 1}


class Handler(http.server.BaseHTTPRequestHandler):
    server: Registry

    def do_GET(self) -> None:
        if found := re.match(r"/schemas/ids/(\d+)", self.path):
            self._answer(200, {"schema": self.server.schemas[int(found[1]) - 1]})
        elif self.path == "/config":
            self._answer(200, {"compatibilityLevel": "BACKWARD"})
        else:
            self._answer(404, {"error_code": 404, "message": "not found"})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        found = re.fullmatch(r"/subjects/([\w.-]+)/versions", self.path)
        if not found or self.headers["Content-Type"] != MEDIA_TYPE or not self._logged_in():
            self._answer(415, {"error_code": 415, "message": "wrong path or media type"})
            return
        with self.server.lock:
            self._answer(*self.server.register(found[1], request["schema"]))

    def log_message(self, *_: object) -> None:
        pass

    def _logged_in(self) -> bool:
        return self.headers["Authorization"] == "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    def _answer(self, status: int, body: dict) -> None:
        if not self._logged_in():
            status, body = 401, {"error_code": 401, "message": "unauthorized"}
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", MEDIA_TYPE)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)
