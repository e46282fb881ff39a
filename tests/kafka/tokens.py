"""An OIDC provider on loopback, which grants signed tokens for client credentials."""

import json
import subprocess
import time
from base64 import b64encode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs

CLIENT, SECRET, AUDIENCE = "monitor", "battery-staple-1182", "kafka"


def base64url(data):
    return urlsafe_b64encode(data).rstrip(b"=").decode()


class TokenServer(ThreadingHTTPServer):
    def __init__(self, key):
        """`key` is the file of an RSA key with the usual exponent."""
        self.key, self.granted, self.lifetime, self.down = key, [], 600, False
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
                known = self.headers["Authorization"] == f"Basic {b64encode(f'{CLIENT}:{SECRET}'.encode()).decode()}"
                if server.down or not known or form["grant_type"] != ["client_credentials"]:
                    self.send_error(503 if server.down else 401)
                    return
                server.granted.append(form)
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"access_token": server.token(), "expires_in": server.lifetime}).encode())

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def token(self):
        now = int(time.time())
        claims = {"sub": CLIENT, "aud": AUDIENCE, "iat": now, "exp": now + self.lifetime, "jti": str(len(self.granted))}
        signed = ".".join(base64url(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "1"}, claims))
        return f"{signed}.{base64url(self._openssl('dgst', '-sha256', '-sign', self.key, given=signed.encode()))}"

    def key_set(self):
        modulus = bytes.fromhex(self._openssl("rsa", "-in", self.key, "-noout", "-modulus").decode().partition("=")[2])
        return json.dumps({"keys": [{"kty": "RSA", "kid": "1", "use": "sig", "n": base64url(modulus), "e": "AQAB"}]})

    def _openssl(self, *arguments, given=None):
        return subprocess.run(["openssl", *arguments], input=given, check=True, capture_output=True).stdout
