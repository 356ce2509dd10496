"""A stand-in for the DOI resolver and the arXiv API, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CSL = json.dumps(
    {
        "type": "journal-article",
        "title": "Buffets for <i>Bayesians</i>",
        "author": [{"given": "Jörg", "family": "Müller", "sequence": "first"}, {"name": "The Tea Consortium"}],
        "container-title": ["Journal of Invented Studies"],
        "issued": {"date-parts": [[2011, 4]]},
        "abstract": "<jats:title>Abstract</jats:title><jats:p>Dishes.</jats:p>",
        "reference": [{"key": "r1"}],
    }
)
FEED = '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom">{}</feed>'
ATOM = FEED.format(
    """<title>A query</title><entry><id>http://arxiv.org/abs/1412.6980v2</id>
    <published> 2014-12-22T13:54:29Z </published><title>Steps of
      a chain</title><summary> 5% faster. </summary><arxiv:doi>10.5555/steps</arxiv:doi>
    <author><name>Ngozi Okafor</name><arxiv:affiliation>Somewhere</arxiv:affiliation></author></entry>"""
)


@contextmanager
def serve_responses(*responses):
    """Give each answer, (status, body) or (status, body, headers), in turn; None keeps the caller waiting.

    Yields the server's address and a list that fills with each request's path and headers.
    """
    requests, pending, stopped = [], list(responses), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers))
            if (response := pending.pop(0)) is None:
                stopped.wait()
                return
            status, body, headers = (*response, {})[:3]
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            stopped.set()
            server.shutdown()


@contextmanager
def reserve_closed_port():
    """An address on loopback that is ours and takes no connection."""
    with ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler, bind_and_activate=False) as server:
        server.server_bind()
        yield f"http://127.0.0.1:{server.server_port}"
